"""Estimated device time, as a report, as JSON and as a trace."""
