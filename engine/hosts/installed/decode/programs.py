"""Reading a launch back out of L1, as a Program and the layout of its CBs."""

import struct
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.events.states import CircularBuffer
from engine.hardware.addresses import NODE_COUNT, chip_of, round_up
from engine.hardware.chips import SEMAPHORE_PITCH, SEMAPHORES, Chip
from engine.hardware.cores import CoreCoord, CoreRangeSet, range_set_of
from engine.hosts.installed.boot.chip_mapping import ChipMapping
from engine.hosts.installed.decode import builds
from engine.hosts.installed.decode.builds import UNKNOWN_FORMAT, BuiltKernel
from engine.hosts.installed.releases.mailbox import Mailbox
from engine.hosts.installed.tensors.allocations import MOST_ALIGNMENT
from engine.program import (
    COMPUTE,
    READER,
    WRITER,
    ArgumentAddresses,
    CBFormat,
    CbLayout,
    CBRequest,
    Kernel,
    Program,
    Semaphore,
)

_TAG = b"TSK1"  # The stand-in compiler starts each binary with it.
_FIRMWARE_ADDRESS = 0x20000  # As in standins/compiler.c.
_CB = struct.Struct("<4I")  # Its address, size, page count and page size.
# In the launch message's order: BRISC, NCRISC and the three compute processors.
_PROCESSORS = {WRITER: (0,), READER: (1,), COMPUTE: (2, 3, 4)}


class Scratchpad(NamedTuple):
    """Room in L1 that a Metal 2.0 kernel has to itself."""

    name: str
    address: int
    size: int
    cores: list[CoreCoord]


class Decoded(NamedTuple):
    programs: list[Program]  # One for each chip that was started.
    scratchpads: list[Scratchpad]


class _Slot(NamedTuple):
    """Where a core has one of its kernels."""

    role: str
    binaries: tuple[int, ...]
    arguments: ArgumentAddresses
    may_have: tuple[bool, bool]  # Its own arguments, and common ones.


class _Message(NamedTuple):
    slots: list[_Slot]
    semaphores: range
    cbs: list[tuple[int, int]]  # The index of each, and the address of its settings.
    # These say again where the settings lie that cores are compared by.
    binaries: list[int]
    shared_lists: list[int]
    cb_bytes: range
    first_remote_cb: int  # Their indices run from it to the last.


@dataclass
class _Found:
    """What the cores have been seen to hold so far."""

    kernels: dict[tuple[BuiltKernel, tuple[int, ...]], Kernel] = field(default_factory=dict)
    cb_users: dict[Any, list[CoreCoord]] = field(default_factory=lambda: defaultdict(list))
    semaphores: dict[tuple[int, int], list[CoreCoord]] = field(default_factory=lambda: defaultdict(list))
    semaphore_bases: dict[CoreCoord, int] = field(default_factory=dict)


class Decoder:
    def __init__(self, mapping: ChipMapping, mailbox: Mailbox, linked_root: Path, root: Path) -> None:
        self._mapping, self._address, self._type = mapping, mailbox.launch_address, mailbox.message
        self._roots = linked_root, root
        self._built: dict[tuple[tuple[bytes, ...], bool], BuiltKernel] = {}

    def decode(self, nodes: list[int], writes: np.ndarray, is_tensor: Callable[[int, int], bool]) -> Decoded:
        """`writes` tell how long each list of arguments is. `is_tensor` says if a chip has one at an L1 address."""
        settings, decoded = writes[writes["address"] < self._mapping.chip.l1_base], Decoded([], [])
        for number, own in groupby(sorted(nodes), chip_of):
            self._add_program(
                decoded, list(own), settings[chip_of(settings["node"]) == number], partial(is_tensor, number)
            )
        return decoded

    def _add_program(
        self, decoded: Decoded, nodes: list[int], settings: np.ndarray, is_tensor: Callable[[int], bool]
    ) -> None:
        chip, mapping, number = self._mapping.chip, self._mapping.raw, chip_of(nodes[0])
        keys = settings["node"].astype(np.int64) << 32 | settings["address"]
        sizes = dict(zip(keys.tolist(), settings["size"].tolist(), strict=True))
        found, messages, alike = _Found(), dict[bytes, _Message](), dict[tuple[Any, ...], list[int]]()
        for node in nodes:
            l1 = self._mapping.offsets[node]
            raw = mapping[l1 + self._address : l1 + self._address + self._type.itemsize]
            if raw not in messages:
                messages[raw] = _parse(np.frombuffer(raw, self._type)[0])
            alike.setdefault((raw, *self._settings(node, messages[raw], sizes)), []).append(node)
        for (raw, *_), members in alike.items():
            self._read_cores(found, members, messages[raw], sizes)
        kernels = sorted(found.kernels.values(), key=lambda kernel: (READER, COMPUTE, WRITER).index(kernel.role))
        layout = _layout(found, is_tensor, chip)
        semaphores = [
            Semaphore(id, range_set_of(tuple(cores)), value) for (id, value), cores in found.semaphores.items()
        ]
        named = next((kernel for kernel in kernels if kernel.role == COMPUTE), kernels[0])
        program = Program(named.code.name, kernels, _requests(layout), semaphores)  # type: ignore[union-attr]
        program.lockstep, program.checked, program.chip_number = False, True, number
        program.semaphore_bases, program.layout = found.semaphore_bases, layout
        decoded.programs.append(program)
        decoded.scratchpads.extend(
            Scratchpad(name, common[position], size, [core.on_chip(number) for core in kernel.runtime_args])
            for (built, common), kernel in found.kernels.items()
            for name, (position, size) in built.scratchpads.items()
            if position < len(common)
        )

    def _settings(self, node: int, message: _Message, sizes: dict[int, int]) -> list[bytes]:
        """All that a core holds of a launch but its own arguments. Most cores have the same."""
        mapping, l1, key = self._mapping.raw, self._mapping.offsets[node], node << 32
        written = [mapping[l1 + at : l1 + at + sizes.get(key | at, 0)] for at in message.shared_lists]
        # The binaries follow one another, and each is only a tag.
        tags = mapping[l1 + min(message.binaries) : mapping.find(b"\0", l1 + max(message.binaries))]
        return [tags, *written, mapping[l1 + message.cb_bytes.start : l1 + message.cb_bytes.stop]]

    def _read_cores(self, found: _Found, nodes: list[int], message: _Message, sizes: dict[int, int]) -> None:
        mapping, offsets, first = self._mapping.raw, self._mapping.offsets, nodes[0]
        cores, l1 = [self._mapping.chip.core_at[node % NODE_COUNT] for node in nodes], offsets[first]

        def words(node: int, address: int) -> tuple[int, ...]:
            return _words(sizes.get(node << 32 | address, 0) // 4).unpack_from(mapping, offsets[node] + address)

        on_core, has_remote_cbs = [], message.first_remote_cb < self._mapping.chip.cb_count
        for role, binaries, addresses, (has_own, has_common) in message.slots:
            built = self._kernel(
                tuple(mapping[l1 + at : mapping.find(b"\0", l1 + at)] for at in binaries), has_remote_cbs
            )
            common = words(first, addresses.common) if has_common else ()
            kernel: Any = found.kernels.get((built, common))
            if kernel is None:
                kernel = found.kernels[built, common] = _new_kernel(built, role, common)
            own = [words(node, addresses.own) for node in nodes] if has_own else [()] * len(nodes)
            kernel.runtime_args.update(zip(cores, own, strict=True))
            kernel.argument_addresses.update(dict.fromkeys(cores, addresses))
            on_core.append(built)
        cbs = tuple((index, _CB.unpack_from(mapping, l1 + address)) for index, address in message.cbs)
        found.cb_users[cbs, tuple(on_core)] += cores
        found.semaphore_bases.update(dict.fromkeys(cores, message.semaphores.start))
        for number, address in enumerate(message.semaphores):
            if sizes.get(first << 32 | address) == 4:
                found.semaphores[number, words(first, address)[0]] += cores

    def without_firmware(self, writes: np.ndarray) -> np.ndarray:
        """At boot the host loads the stand-in's firmware where buffers will lie, and that is no data."""
        is_kept, raw, offsets = np.ones(len(writes), bool), self._mapping.raw, self._mapping.offsets
        for row in np.flatnonzero(writes["address"] == _FIRMWARE_ADDRESS).tolist():
            start = offsets[int(writes["node"][row])] + _FIRMWARE_ADDRESS
            is_kept[row] = raw[start : start + len(_TAG)] != _TAG
        return writes[is_kept]

    def _kernel(self, binaries: tuple[bytes, ...], has_remote_cbs: bool) -> BuiltKernel:
        if (key := (binaries, has_remote_cbs)) not in self._built:
            if not all(binary.startswith(_TAG) for binary in binaries):
                raise NotImplementedError("A kernel that comes as a binary, without its source, is not modelled")
            folders = tuple(binary.removeprefix(_TAG).decode() for binary in binaries)
            self._built[key] = builds.read(folders, *self._roots, ("-DTILESCOPE_REMOTE_CBS",) * has_remote_cbs)
        return self._built[key]


def _parse(message: Any) -> _Message:
    base, enables = int(message["kernel_config_base"][0]), int(message["enables"])
    roles = [(role, processors) for role, processors in _PROCESSORS.items() if enables >> processors[0] & 1]
    own, common = ([int(message["rta_offset"][processors[0]][kind]) for _, processors in roles] for kind in (0, 1))
    first_semaphore, first_cb = base + int(message["sem_offset"][0]), base + int(message["local_cb_offset"])
    has_any = first_semaphore > base
    slots = []
    for position, (role, processors) in enumerate(roles):
        # Offset 0 also means no arguments. The lists are packed in this order, with all common ones last, so the list
        # that is really there belongs to a kernel that comes before every kernel with another offset.
        has_own = own[position] != 0 or (has_any and not any(own[:position]))
        has_common = common[position] != 0 or (has_any and not any(own + common[:position]))
        binaries = tuple(base + int(message["kernel_text_offset"][processor]) for processor in processors)
        addresses = ArgumentAddresses(base + own[position], base + common[position])
        slots.append(_Slot(role, binaries, addresses, (has_own, has_common)))
    semaphores = range(first_semaphore, first_cb, SEMAPHORE_PITCH)[:SEMAPHORES]
    mask = int(message["local_cb_mask"])
    cbs = [(index, first_cb + index * _CB.size) for index in range(mask.bit_length()) if mask >> index & 1]
    lists = [*(slot.arguments.common for slot in slots if slot.may_have[1]), *semaphores]
    cb_bytes = range(first_cb, first_cb + mask.bit_length() * _CB.size)
    all_binaries = [at for slot in slots for at in slot.binaries]
    return _Message(slots, semaphores, cbs, all_binaries, lists, cb_bytes, int(message["min_remote_cb_start_index"]))


@lru_cache(maxsize=1024)
def _words(count: int) -> struct.Struct:
    return struct.Struct(f"<{count}I")


def _new_kernel(built: BuiltKernel, role: str, common: tuple[int, ...]) -> Kernel:
    constants: dict[str, Any] = dict(built.named_args)
    constants |= {name: common[at] for name, at in built.common_argument_names.items() if at < len(common)}
    constants |= {name: f"runtime argument {position}" for name, position in built.argument_names.items()}
    return Kernel(
        built.source, role, {}, constants, built.compile_time_args, built.named_args, common, built.config, {}
    )


def _static_end(found: _Found, is_tensor: Callable[[int], bool], chip: Chip) -> int:
    """CBs with room of their own follow one another from L1's base. The others may lie over a tensor just freed."""
    end = chip.l1_base
    for address, size in sorted({settings[:2] for cbs, _ in found.cb_users for _, settings in cbs}):
        if address <= round_up(end, MOST_ALIGNMENT) and not is_tensor(address):
            end = max(end, address + size)
    return end


def _layout(found: _Found, is_tensor: Callable[[int], bool], chip: Chip) -> CbLayout:
    static_end = _static_end(found, is_tensor, chip)
    users: dict[CircularBuffer, list[CoreCoord]] = defaultdict(list)
    for (cbs, kernels), cores in found.cb_users.items():
        # The compute kernel comes last, so its formats win.
        names = {index: name for built in kernels for index, name in built.cb_names.items()}
        formats = {index: page for built in kernels for index, page in built.cb_formats.items()}
        for index, (address, size, _, page_size) in cbs:
            if size and page_size:
                dtype, foreign, tile = formats.get(index, UNKNOWN_FORMAT)
                name, aliased = names.get(index, ""), address >= static_end or is_tensor(address)
                cb = CircularBuffer(index, name, dtype, page_size, size, address, aliased, 0, tile, foreign)
                users[cb] += cores
    return [(cb, range_set_of(tuple(cores))) for cb, cores in users.items()]


def _requests(layout: CbLayout) -> list[CBRequest]:
    sharing: dict[tuple[int, int, CoreRangeSet, bool], list[CBFormat]] = defaultdict(list)
    for cb, cores in layout:
        sharing[cb.address, cb.size, cores, cb.aliased].append(CBFormat(cb.index, cb.dtype, cb.page_size, cb.name))
    return [
        CBRequest(size, cores, formats, address if aliased else None)
        for (address, size, cores, aliased), formats in sorted(sharing.items(), key=lambda entry: entry[0][:2])
    ]
