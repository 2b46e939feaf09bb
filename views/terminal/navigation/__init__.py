"""The one cursor, what it sees, and every way to move it."""
