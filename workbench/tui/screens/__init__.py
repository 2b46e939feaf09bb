"""The picker, a run in progress, the debugger, and two runs side by side."""
