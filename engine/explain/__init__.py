"""Reads a recording: the state at any step, why a value is what it is, and what differs from torch or another run."""
