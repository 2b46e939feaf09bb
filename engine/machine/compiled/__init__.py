"""Runs C++ kernels: it compiles them to RISC-V, and interprets the processors, the NoC and the Tensix coprocessor."""
