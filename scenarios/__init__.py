"""Documented bugs, one module each: a story, a script, and the smallest historic piece that replaces today's."""
