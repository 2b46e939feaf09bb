"""The stencils of calls and returns. They track the kernel's frames, and where it calls the API.

Whatever the API calls in its turn belongs to the same call.
"""

from collections.abc import Callable

from engine.events.tables import NONE
from engine.machine.compiled.records.thread import MOST_FRAMES
from engine.machine.compiled.riscv import decoding as op
from engine.machine.compiled.riscv.drafts import Draft
from engine.machine.compiled.state import CODE_BASE, FP, RA, SP, WORD
from engine.native.stencils import Value


def _number(address: Value) -> Value:
    """Of the instruction at an address. Below the code, it is far too large."""
    return (address - CODE_BASE & WORD) >> 2


def _set_return_address(draft: Draft) -> None:
    draft.write(draft.place_of_register(RA), draft.hole("return_address") & WORD)


def _call(draft: Draft) -> None:
    _set_return_address(draft)
    draft.go_to("entrance")


def _jump(draft: Draft, table: str, on_the_way: Callable[[Draft, Value], None]) -> None:
    address = draft.register("rs1") + draft.hole("immediate")
    with draft.when(_number(address) < draft["code_count"]):
        on_the_way(draft, _number(address))
        draft.go_to(draft.read(draft[table] + (_number(address) << 3)))
    draft.ask(op.WILD_JUMP, address)
    draft.stop()


def _leave_kernel_function(draft: Draft, target: Value) -> None:
    # A damaged stack may lead to more returns than there were calls.
    with draft.when(draft["in_call"] == 0), draft.when(draft["depth"] > 0):
        draft["depth"] -= 1
        draft["line_pc"] = NONE


def _leave_library_function(draft: Draft, target: Value) -> None:
    with draft.when(target == draft["call_pc"] + 1), draft.when(draft.register(SP) & WORD == draft["call_sp"]):
        draft["in_call"] = 0
        with draft.when(draft["open_call"] != NONE):
            draft.ask(op.END_CALL)


def _enter_kernel_function(draft: Draft) -> None:
    with draft.when((draft.register(SP) & WORD >= draft["data_end"]) & (draft["depth"] < MOST_FRAMES)):
        with draft.when(draft["in_call"] == 0):
            with draft.when(draft["line_pc"] != NONE):
                draft.ask(op.END_LINE)
            frame = draft["depth"] << 3
            draft.write(draft.place_of("frame_pc") + frame, _number(draft.register(RA)) - 1)
            draft.write(draft.place_of("frame_fp") + frame, draft.register(FP) & WORD)
            draft.write(draft.place_of("frame_row") + frame, NONE)
            draft["depth"] += 1
        draft.go_to()
    draft.go_to("overflow")


def _enter_library_function(draft: Draft) -> None:
    with draft.when(draft.register(SP) & WORD >= draft["data_end"]):
        caller = _number(draft.register(RA)) - 1
        with draft.when(draft["in_call"] == 0), draft.when(caller < draft["library_start"]):
            draft["in_call"], draft["call_pc"], draft["callee"] = 1, caller, draft.hole("pc")
            draft["call_sp"], draft["call_fp"] = draft.register(SP) & WORD, draft.register(FP) & WORD
            with draft.when(draft["detailed"] != 0):
                draft.ask(op.KEEP_ARGUMENTS)
        draft.go_to()
    draft.go_to("overflow")


def _overflow(draft: Draft) -> None:
    draft.ask(op.OVERFLOW, _number(draft.register(RA)) - 1)
    draft.stop()


def writers() -> dict[int, Callable[[Draft], None]]:
    return {
        op.CALL: _call,
        op.CALL_REGISTER: lambda draft: _jump(draft, "entrances", lambda draft, _: _set_return_address(draft)),
        op.JUMP_REGISTER: lambda draft: _jump(draft, "starts", lambda *_: None),
        op.RETURN: lambda draft: _jump(draft, "starts", _leave_kernel_function),
        op.LIBRARY_RETURN: lambda draft: _jump(draft, "starts", _leave_library_function),
        op.ENTER: _enter_kernel_function,
        op.LIBRARY_ENTER: _enter_library_function,
        op.OVERFLOW: _overflow,
    }
