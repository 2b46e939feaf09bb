"""tilescope as the device of the user's own, unmodified ttnn.

ttnn loads two stand-ins: one for the vendor's simulator library, which keeps the chip's memory in a mapping that we
share, and one for its compiler, which only notes what it was asked to build. The modules, by their job:

- the chip that ttnn boots: installation, mailbox, mapping, driver;
- reading a launch back: builds, decoding;
- tensors and buffers: specs, allocations, accesses, inner_ops, tensors;
- the process: attaching, preparing, children, crashes, ending;
- ops: wrapping, host, running, recorder, refusals, python_kernels, traces;
- goldens: judging, mismatches, goldens, own_goldens, pool_goldens, tolerance, glance.
"""
