"""The picker, the debugger, and two runs side by side."""
