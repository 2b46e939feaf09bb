"""The parts of ttnn's interface that are not ops."""
