"""The API's functions that the machine must recognise, since their arguments say more than their registers do."""

NO_HOOK, WAIT_FRONT, RESERVE_BACK, WAIT_EQUAL, WAIT_AT_LEAST, OWN_ARGUMENT, COMMON_ARGUMENT = range(7)

# The machine makes these waits itself, so that it knows what is waited for. They must never be inlined.
KEPT_AS_CALLS = {
    "_Z13cb_wait_frontll": WAIT_FRONT,
    "_Z14llk_wait_tilesil": WAIT_FRONT,
    "_Z15cb_reserve_backll": RESERVE_BACK,
    "_Z23llk_wait_for_free_tilesILb0ELb0ELb0EEvll": RESERVE_BACK,
    "_Z23llk_wait_for_free_tilesILb0ELb1ELb0EEvll": RESERVE_BACK,
    "_Z18noc_semaphore_waitPVmm": WAIT_EQUAL,
    "_Z22noc_semaphore_wait_minPVmm": WAIT_AT_LEAST,
}


def hook_of(symbol: str) -> int:
    if symbol.startswith("_Z11get_arg_valI"):
        return OWN_ARGUMENT
    if symbol.startswith("_Z18get_common_arg_valI"):
        return COMMON_ARGUMENT
    return KEPT_AS_CALLS.get(symbol, NO_HOOK)
