"""Turns a RISC-V binary into this computer's own code, which does all that stays within a processor."""
