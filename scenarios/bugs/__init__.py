"""One module a bug."""
