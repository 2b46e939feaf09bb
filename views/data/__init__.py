"""Plain data for a moment of a recording, shared by the TUI and the figures."""
