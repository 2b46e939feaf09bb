"""What Python needs to be compiled by numba as if it were C: raw memory, SIMD vectors, and a cache of machine code."""
