"""Runs C++ kernels: it compiles them to RISC-V, and models the processors, the NoC and the Tensix coprocessor."""
