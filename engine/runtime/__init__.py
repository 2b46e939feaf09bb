"""The host's side: the session that records, the device, tensors, and what makes a function an op."""
