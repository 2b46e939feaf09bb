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
    cycles_a_ns: float = 1.0

    # A processor. Our code is not gcc's, so an instruction of it counts for a share of one. All are fitted.
    kernel_instruction: float = 0.6
    api_instruction: float = 0.6
    division: float = 8.0
    cb_wait: float = 20.0  # Also a reserve, or a semaphore's wait, beyond the time for which it blocks.
    cold_instruction: float = 2.0  # More for each, when a call is first made and its code is not in the cache.
    cold_instructions: float = 200.0  # After so many, a call is taken to be in a loop.
    data_movement_start: float = 150.0
    compute_start: float = 150.0
    # ISA: the latencies of loads, and the rates of stores.
    l1_load: float = 8.0
    register_load: float = 7.0
    l1_store: float = 5.0
    register_store: float = 1.0

    # The coprocessor. ISA: its queue holds about so many instructions, and most take a cycle.
    queue_depth: float = 32.0
    instruction: float = 1.0
    unpack: float = 2.0  # ISA
    unpacked_byte: float = 1 / 64  # ISA, and LLK: 61 cycles for the two tiles of a sum.
    packed_byte: float = 1 / 64  # ISA: each of four packers writes 16 bytes a cycle.
    stall: float = 6.0  # Fitted: for a unit to drain.
    # How many instructions the vendor's compiler makes of SFPI code. All are fitted.
    vector_operation: float = 1.0
    vector_constant: float = 0.7
    vector_condition: float = 0.7
    vector_wait: float = 1.0
    vector_scalar: float = 0.05  # For each of the processor's instructions around it.

    # The NoC.
    link_bytes: float = 30.5  # NoC: a cycle, with the headers of packets.
    hop: float = 9.0  # ISA
    transfer: float = 70.0  # NoC: what a lone transfer takes beyond its hops and its instructions.
    multicast: float = 250.0  # NoC: more, to reserve the path.
    blocking: float = 0.2  # Fitted: the share of a packet's wait for which it also holds the link behind it.

    # A bank of DRAM.
    bank_bytes: float = 22.2  # ISA and NoC: a cycle.
    bank_latency: float = 110.0  # NoC
    bank_request: float = 4.0  # Fitted: for each transfer.
    bank_turn: float = 10.0  # Fitted: between a read and a write.


COSTS = {
    "wormhole": Costs(),
    "blackhole": Costs(cycles_a_ns=1.35, link_bytes=61.0, multicast=330.0, bank_bytes=47.0, bank_latency=120.0),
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
    """The cycles for one of each kind of work."""
    weights = np.full(work.TALLY_COUNT, costs.instruction)
    special = {
        work.KERNEL_INSTRUCTIONS: costs.kernel_instruction,
        work.API_INSTRUCTIONS: costs.api_instruction,
        work.DIVISIONS: costs.division,
        work.L1_LOADS: costs.l1_load,
        work.L1_STORES: costs.l1_store,
        work.REGISTER_LOADS: costs.register_load,
        work.REGISTER_STORES: costs.register_store,
        work.ISSUES: costs.register_store,
        work.DELAY: 1.0,
        work.STALLS: costs.stall,
        work.UNPACKS: costs.unpack,
        work.BYTES_TO_A: costs.unpacked_byte,
        work.BYTES_TO_B: costs.unpacked_byte,
        work.VECTOR_OPERATIONS: costs.vector_operation,
        work.VECTOR_CONSTANTS: costs.vector_constant,
        work.VECTOR_CONDITIONS: costs.vector_condition,
        work.VECTOR_WAITS: costs.vector_wait,
        work.PACKED_BYTES: costs.packed_byte,
    }
    weights[list(special)] = list(special.values())
    return weights
