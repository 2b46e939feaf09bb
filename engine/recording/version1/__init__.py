"""Format version 1, which stored no results. Its arithmetic and its table of calls are kept here as they were released.

Nothing in this package may follow a change to the machine: the values in old files depend on it.
"""
