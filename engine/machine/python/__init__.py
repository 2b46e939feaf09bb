"""Runs Python kernels: it traces their calls, and makes each call for many cores at once where they agree."""
