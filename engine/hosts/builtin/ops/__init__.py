"""The ops. Each builds a program of kernels and launches it; `kernels/` holds those kernels."""
