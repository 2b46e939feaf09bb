"""What the TUI shows, as rows of Rich segments, and where its cursor can go."""
