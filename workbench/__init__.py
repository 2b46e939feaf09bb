"""The front ends: the command line, the script runner, the pytest plugin and the TUI."""
