"""Runs programs. Kernels are first traced into lists of calls; gangs of cores then make those calls together."""
