"""Gives each op that computes a verdict, for either host.

`judging` is the way in. `assessment` holds a run of an op against a `reference`, within a `budget` that comes from the
`arithmetic` that ran. Where that fails, `diagnosis` looks for the cause, with `experiments`.
"""
