"""What the hardware takes for each thing that it does, in cycles. Nothing here belongs to an op or to a shape.

The sources are marked:
  ISA     tenstorrent/tt-isa-documentation, which describes Wormhole
  NoC     the latencies that tt-metal's noc_estimator has for both chips
  LLK     the costs of compute calls that tenstorrent/tt-lang has for Blackhole
  fitted  to times measured on cards, by `benchmarks/device_time --fit`, from a first guess
"""

from typing import NamedTuple

import numpy as np

from engine.events import work


class Costs(NamedTuple):
    """The defaults are Wormhole's."""

    cycles_a_ns: float = 1.0

    # A processor. Our code is not gcc's, so only what an optimiser would keep is counted, and then as a share.
    api_instruction: float = 0.35  # NoC: a read or a write is issued in 22 to 35 cycles.
    kernel_instruction: float = 0.79  # Fitted
    division: float = 4.9  # Fitted
    cb_wait: float = 17.0  # Fitted: for any wait or reserve, beyond the time for which it blocks.
    cold_instruction: float = 1.2  # Fitted: more for each, when a call is first made and its code is not in the cache.
    cold_instructions: float = 170.0  # Fitted: after so many, a call is taken to be in a loop.
    data_movement_start: float = 130.0  # Fitted
    compute_start: float = 230.0  # Fitted
    l1_load: float = 8.0  # ISA
    register_load: float = 7.0  # ISA
    l1_store: float = 5.0  # ISA: the least from one to the next. Fitted for Blackhole.

    # The coprocessor.
    instruction: float = 1.0  # ISA: for any that is not named here, and for a processor's store.
    queue_depth: float = 32.0  # A guess at the instructions by which a processor can be ahead.
    stall: float = 9.0  # LLK: for a unit to drain, from the 32 cycles in which a tile is packed.
    unpack: float = 6.0  # LLK: 61 cycles for the eight faces of a sum, in any format.
    unpacked_byte: float = 1 / 64  # ISA. LLK gives Blackhole's, from the same sum in float32.
    packed_byte: float = 1 / 64  # ISA. LLK gives Blackhole's, from the 43 cycles for a tile of float32.
    # The cycles that the vendor's compiler makes of SFPI code. All are fitted.
    vector_operation: float = 0.94
    vector_constant: float = 0.93
    vector_condition: float = 0.73
    vector_wait: float = 1.5
    vector_scalar: float = 0.1  # For each of the processor's instructions around it.

    # The NoC.
    link_bytes: float = 30.5  # NoC: a cycle, with the headers of packets.
    hop: float = 9.0  # ISA
    transfer: float = 78.0  # NoC: what a lone transfer takes beyond its hops and its instructions.
    multicast: float = 250.0  # NoC: more, to reserve the path.
    merging_write: float = 2.0  # ISA and NoC: times its length, from the rates at which all cores write to DRAM.

    # A bank of DRAM.
    bank_bytes: float = 22.2  # ISA and NoC: a cycle.
    bank_latency: float = 110.0  # NoC
    bank_request: float = 2.0  # NoC: for each transfer.
    burst_bytes: float = 128.0  # NoC: a shorter write is slow.
    short_write: float = 55.0  # NoC: by so much. Fitted for Blackhole.
    bank_turn: float = 71.0  # Fitted: between a read and a write.


COSTS = {
    "wormhole": Costs(),
    "blackhole": Costs(
        cycles_a_ns=1.35,
        cold_instruction=0.41,
        data_movement_start=27.0,
        compute_start=150.0,
        l1_store=3.5,
        unpacked_byte=1 / 128,
        packed_byte=1 / 96,
        vector_wait=0.76,
        link_bytes=61.0,
        multicast=330.0,
        bank_bytes=47.0,
        bank_latency=120.0,
        burst_bytes=64.0,
        short_write=16.0,
        bank_turn=11.0,
    ),
}

PHASES = [work.FIRST_PHASES, work.SECOND_PHASES, work.THIRD_PHASES, work.FOURTH_PHASES]
# Each part of a core, with the kinds of work that it does.
PARTS = {
    "processor": range(work.SETTINGS),
    "settings": range(work.SETTINGS, work.UNPACKS),
    "unpacker": range(work.UNPACKS, work.FIRST_PHASES),
    "fpu": range(work.FIRST_PHASES, work.VECTOR_INSTRUCTIONS),
    "sfpu": range(work.VECTOR_INSTRUCTIONS, work.PACKS),
    "packer": range(work.PACKS, work.TALLY_COUNT),
}


def weights_of(costs: Costs) -> np.ndarray:
    """The cycles for one of each kind of work. Bytes and delays set only a least time, which planning.py sees to."""
    weights = np.full(work.TALLY_COUNT, costs.instruction)
    special = {
        work.KERNEL_INSTRUCTIONS: costs.kernel_instruction,
        work.API_INSTRUCTIONS: costs.api_instruction,
        work.DIVISIONS: costs.division,
        work.L1_LOADS: costs.l1_load,
        work.REGISTER_LOADS: costs.register_load,
        work.DELAY: 0.0,
        work.STALLS: costs.stall,
        work.UNPACKS: costs.unpack,
        work.BYTES_TO_A: 0.0,
        work.BYTES_TO_B: 0.0,
        work.VECTOR_OPERATIONS: costs.vector_operation,
        work.VECTOR_CONSTANTS: costs.vector_constant,
        work.VECTOR_CONDITIONS: costs.vector_condition,
        work.VECTOR_WAITS: costs.vector_wait,
        work.PACKED_BYTES: 0.0,
    }
    weights[list(special)] = list(special.values())
    return weights
