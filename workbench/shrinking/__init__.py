"""From a finding to the smallest script that shows it.

A `repro` is one op with its inputs. `search` makes it simpler step by step, and `trials` runs each step in a `worker`.
"""
