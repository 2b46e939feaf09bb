"""What a C++ kernel's thread did between its actions: the meaning of the WORK table. It holds counts, and no time."""

(
    # These count what the thread has done since its last row. First come those of the processor itself.
    KERNEL_INSTRUCTIONS,  # Only those that an optimiser could not leave out, such as arithmetic and branches.
    API_INSTRUCTIONS,
    DIVISIONS,
    L1_LOADS,
    L1_STORES,
    REGISTER_LOADS,
    REGISTER_STORES,
    ISSUES,  # Instructions that it gave to the coprocessor, before macros are expanded.
    DELAY,  # Cycles for which it watched the wall clock.
    # Then come the coprocessor's instructions.
    SETTINGS,  # Those that use none of the four units.
    STALLS,  # Those that wait for a unit to fall idle.
    UNPACKS,
    BYTES_TO_A,
    BYTES_TO_B,
    FIRST_PHASES,  # Multiplications of eight rows, by their fidelity phase.
    SECOND_PHASES,
    THIRD_PHASES,
    FOURTH_PHASES,
    SUMS,  # The matrix unit's other arithmetic.
    MOVES_FROM_A,
    MOVES_FROM_B,
    OTHER_MOVES,
    VECTOR_INSTRUCTIONS,  # Those that the kernel spells out.
    VECTOR_OPERATIONS,  # Those that SFPI code stands for.
    VECTOR_CONSTANTS,  # Halves of a constant that SFPI code has to load.
    VECTOR_CONDITIONS,  # Steps of a `v_if`, and assignments under one.
    VECTOR_WAITS,  # Uses of a multiply-add's result by the very next instruction.
    PACKS,
    PACKED_BYTES,
) = range(29)
# The rest are single events. Saved files hold these numbers, so each list grows only at its end.
(
    # The amount of these two is 0 for SrcA and 1 for SrcB.
    HAND_OVER,
    RELEASE,
    # The amount is the number of one of the coprocessor's semaphores. A wait has above it how many of the latest
    # posts or gets it could have done without.
    POST,
    GET,
    AWAIT_POST,
    AWAIT_GET,
    SEND_MAIL,  # The amount is the number of the ring.
    TAKE_MAIL,
    ZONE_LETTERS,  # Four bytes of the name of the zone that begins next.
    BEGIN_ZONE,
    END_ZONE,
) = range(64, 75)
TALLY_COUNT, KIND_COUNT = PACKED_BYTES + 1, END_ZONE + 1
SEMAPHORE_BITS, RING_COUNT = 3, 16
