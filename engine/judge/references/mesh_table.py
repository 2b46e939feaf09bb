def collective_reference(call, lists): return None
