"""What differs from one release of ttnn to the next."""
