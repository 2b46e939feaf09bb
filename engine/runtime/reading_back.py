"""The names of the ops that read a tensor back."""

# These give the script its values. The others give a tensor of ttnn's on the host.
GIVES_VALUES = ("to_torch", "to_torch_with_padded_shape", "to_numpy", "to_list", "item")
READS_BACK = (*GIVES_VALUES, "from_device", "cpu")
