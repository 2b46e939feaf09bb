"""Recording + cursor → plain data → text, Rich renderables and figures, with one palette. Nothing here runs code."""
