"""What the tests of figures share."""

# The views that need no comparison, mesh or device time.
OP_VIEWS = ("tiles", "shards", "memory", "cbs", "timeline", "error")
