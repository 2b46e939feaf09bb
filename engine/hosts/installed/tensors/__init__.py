"""ttnn's tensors and buffers, as ours."""
