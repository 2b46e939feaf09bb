"""The stated limits. Past one, the engine refuses or stops; docs/performance.md lists them."""

MAX_RANK = 8
MAX_TENSOR_BYTES = 2 << 30
MAX_DRAM_BYTES = 6 << 30  # of tensors at one time; the host needs about twice as much
MAX_CALLS = 500_000  # by a user's kernel, on one core in one launch
MAX_IDLE_LOADS = 200_000  # in a row by a launch's kernels, that find nothing new while nothing else happens
MAX_SECONDS_WITHOUT_A_CALL = 5.0  # CPU time, in a user's kernel
MAX_OUTPUT_CHARACTERS = 4 << 20  # of what a script prints, a recording keeps the last so many
MAX_FILE_BYTES = 8 << 30  # of a saved recording's tensors, and of one launch's events, once unpacked
MAX_FILE_JSON_BYTES = 1 << 30  # of one JSON document in it
MAX_FILE_OBJECTS = 20_000_000  # lists and objects in such a document
MAX_LAUNCH_WRITTEN = 1 << 37  # bytes, over all the writes of one launch in it
RECORDING_BYTES = 1 << 30  # older ops lose their detail beyond this
LAUNCH_BYTES = 1 << 30  # a C++ launch may have twice as many of events, and as many again of values
COMPARED_ELEMENTS = 1 << 23  # `compare` estimates the error of a larger tensor from samples
COMPARED_BYTES = 2 << 30  # of its temporary file, beyond which it does so for every tensor
MAX_INSTRUCTIONS = 4_000_000_000  # in a launch that has a user's C++ kernel
GOLDEN_ELEMENTS = 1 << 19  # A larger output that agrees does not keep its golden.
