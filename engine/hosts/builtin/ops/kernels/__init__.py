"""The built-in kernels. Their keyword parameters are compile-time arguments."""
