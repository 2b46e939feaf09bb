"""The card that ttnn finds. Unless the user has named one, it is the smallest that holds the script's mesh."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

from engine import address_space
from engine.errors import not_modelled, refusal, require
from engine.hardware import cards
from engine.hardware.chips import CHIPS, Chip
from engine.hosts.installed import leftovers
from engine.hosts.installed.releases.symbols import metal_functions
from engine.judge.cases import OpCall

Function = Callable[..., Any]
_CLUSTER_TYPES = {("wormhole", 2): "N300", ("wormhole", 8): "T3K", ("blackhole", 2): "P300"}
_NEED_THE_HOSTS_MEMORY = ("H2DSocket", "D2HSocket", "H2DStreamService", "D2HStreamService")
_RELEASE, _FORGET_BUILDS = "_ZN2tt8tt_metal6detail16ReleaseOwnershipEv", "_ZN2tt8tt_metal21jit_build_cache_clearEv"


class Cluster:
    """It starts as one chip even of a larger card, since most scripts open no more."""

    def __init__(self, chip: Chip, change_chips: Callable[[Chip], None]) -> None:
        self._first = self._chip = chip
        self._change_chips = change_chips
        self._open: dict[int, list[int]] = {}  # The chips of each device that the script has opened, by its id.
        self._has_opened = False
        self.closed: dict[int, bool] = {}  # For each closed device's id, whether its card is gone too.
        self._set_fabric_again: Callable[[], object] = lambda: None

    @property
    def _card_chips(self) -> int:
        return cards.CARDS[self._chip.card].chips if self._chip.card else self._chip.count

    @property
    def open_chips(self) -> set[int]:
        return {chip for chips in self._open.values() for chip in chips}

    def wrappers(self, ttnn: ModuleType) -> list[tuple[Any, str, Callable[[Function], Function]]]:
        """Each owner and name of ttnn's, with what makes our function of the original."""

        def remembering(set_fabric_config: Function) -> Function:
            @functools.wraps(set_fabric_config)
            def setting(*args: Any, **kwargs: Any) -> None:
                _refuse_unmodelled_fabric((*args, *kwargs.values()))
                set_fabric_config(*args, **kwargs)
                self._set_fabric_again = functools.partial(set_fabric_config, *args, **kwargs)

            return setting

        def as_the_card(get_cluster_type: Function) -> Function:
            # ttnn knows a T3000 by its four chips that are not on PCI, and here all are.
            def cluster_type() -> Any:
                name = _CLUSTER_TYPES.get((self._chip.name, self._card_chips))
                return getattr(ttnn.cluster.ClusterType, name) if name else get_cluster_type()

            return cluster_type

        def of_the_card(_: Function) -> Function:
            return lambda: self._card_chips

        return [
            *((getattr(ttnn, name), "__init__", _refusing) for name in _NEED_THE_HOSTS_MEMORY if hasattr(ttnn, name)),
            (ttnn, "set_fabric_config", remembering),
            (getattr(ttnn, "cluster", None), "get_cluster_type", as_the_card),
            *((owner, "GetNumAvailableDevices", of_the_card) for owner in (ttnn, ttnn.device, ttnn._ttnn.device)),
        ]

    def make_room(self, chosen: Chip, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """A device is being opened with these arguments, in a run that has had the chips `chosen` so far."""
        needed, what = _wanted(args, kwargs, self._card_chips)
        count = max(needed, chosen.count)
        if count == self._chip.count or (self._open and count < self._chip.count):
            return
        chip = self._first if count == 1 else self._grown(count, what)
        if chip.count == self._chip.count:
            return
        if self._open:
            raise not_modelled(f"Opening {what} while a smaller device is open (open one mesh, and make submeshes)")
        if self._has_opened:
            leftovers.keep_for_ever()
        _release_chips()
        self.closed = dict.fromkeys(self.closed, True)
        self._chip = chip
        self._change_chips(chip)
        self._set_fabric_again()

    def _grown(self, count: int, what: str) -> Chip:
        first = self._first
        is_on_its_card = bool(first.card) and count <= cards.CARDS[first.card].chips
        if (name := first.card if is_on_its_card else cards.smallest_holding(first.name, count)) is None:
            most = max(card.chips for card in cards.CARDS.values() if card.family.name == first.name)
            raise not_modelled(f"A card of more than {most} {first.name.title()} chips (the script opens {what})")
        if not (first.may_grow or is_on_its_card):
            advice = f"Leave --card out, or choose {name}."
            raise refusal(f"The script opens {what}, and the {first.card or 'card'} has too few chips.", advice=advice)
        has_own_grid = not first.card and first.grid != CHIPS[first.name].grid
        chip = first if has_own_grid else replace(cards.chip_on(name), may_grow=first.may_grow)
        return address_space.fitted(replace(chip, count=cards.CARDS[name].chips))

    def call_on_closed(self, call: OpCall, device_id: int) -> None:
        """A tensor may be freed after its device is closed. If its card is gone too, ttnn would crash in doing so."""
        require(call.name == "deallocate", f"{call.name} is given a tensor of a device that has been closed.")
        if not self.closed[device_id]:
            call.run()

    def note_opened(self, opened: Any) -> None:
        self._has_opened = True
        for device in opened.values() if isinstance(opened, dict) else [opened]:
            self.closed.pop(device.id(), None)
            self._open[device.id()] = list(device.get_device_ids())

    def note_closing(self, closed: Any) -> set[int] | None:
        """Returns the chips that it frees, or None for all."""
        devices = list(closed.values()) if isinstance(closed, dict) else [closed]
        for device in devices:
            if device.id() not in self.closed:
                self.closed |= {one.id(): False for one in (device, *device.get_submeshes())}
        if self._chip.count == 1:
            self._open.clear()
            return None
        for device in devices:
            self._open.pop(device.id(), None)
        return {chip for device in devices for chip in device.get_device_ids()} if self._open else None


def _wanted(args: tuple[Any, ...], kwargs: dict[str, Any], card_chips: int) -> tuple[int, str]:
    """Each of ttnn's functions that open devices takes first the id, the ids, or the shape of the mesh."""
    named = (kwargs[name] for name in ("mesh_shape", "device_ids", "device_id") if name in kwargs)
    wanted = next(named, args[0] if args else None)
    if isinstance(wanted, int | list | tuple):
        ids = [wanted] if isinstance(wanted, int) else list(wanted)
        return max(ids, default=0) + 1, f"the chips {ids}"
    shape = [1, card_chips] if wanted is None else list(wanted)
    offset = [0] * len(shape) if kwargs.get("offset") is None else list(kwargs["offset"])
    reach = math.prod(size + start for size, start in zip(shape, offset, strict=False))
    highest = max(kwargs.get("physical_device_ids") or [0])
    return max(reach, highest + 1), f"a mesh of {'×'.join(map(str, shape))}"


def _release_chips() -> None:
    """ttnn then looks for its chips again when it next needs them, and builds in the new card's folder."""
    release, forget_builds = metal_functions(_RELEASE, _FORGET_BUILDS, needed_for="a mesh of several chips")
    release()
    forget_builds()


def _refusing(_: Function) -> Function:
    def refuse(made: Any, /, *args: Any, **kwargs: Any) -> None:
        raise not_modelled(f"ttnn.{type(made).__name__}, whose kernels reach the host's memory,")

    return refuse


def _refuse_unmodelled_fabric(settings: tuple[Any, ...]) -> None:
    """These put kernels that never end on worker cores."""
    for one in settings:
        if type(one).__name__ in ("FabricTensixConfig", "FabricUDMMode") and one.name != "DISABLED":
            raise not_modelled(f"A fabric with {type(one).__name__}.{one.name}")
