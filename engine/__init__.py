"""A Tenstorrent chip, the hosts that give it programs, and the recording of a run. docs/architecture.md has a map."""
