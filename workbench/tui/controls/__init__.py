"""What the debugger's keys do."""
