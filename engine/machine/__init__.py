"""Runs a program on the chip's memory, and reports what happened as events."""
