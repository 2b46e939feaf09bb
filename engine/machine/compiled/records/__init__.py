"""The records that hold the running machine. Compiled code reaches each by its address.

In each, the arrays come first, so that their rows stay aligned. A flag is an integer that is zero for no.
"""
