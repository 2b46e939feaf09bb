"""tilescope's own model of ttnn. `engine.ttnn` has its public names."""
