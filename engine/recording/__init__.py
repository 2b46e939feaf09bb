"""What happened in a run, as plain data, and the replay that rebuilds any moment from it."""
