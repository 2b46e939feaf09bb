"""A Tenstorrent chip in Python. The subpackages, in the order that data flows:

hardware (facts) → placement (where bytes live) → effects (how bytes change) → recording (what happened)
→ machine (runs kernels) → explain (reads a recording) → runtime (device and tensors) → ops → ttnn (the API).
"""
