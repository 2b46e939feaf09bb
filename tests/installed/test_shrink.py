"""`tilescope shrink` on a bug of ttnn 0.81.1."""

MODEL = """import torch, ttnn
device = ttnn.open_device(device_id=0)
values = torch.ones(96, 160)
values[70, 111] = 0.0629
x = ttnn.from_torch(values, ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
ttnn.pow(x, 1000.0, memory_config=ttnn.L1_MEMORY_CONFIG)
"""


def test_one_wrong_element_becomes_a_script_that_fails_its_own_assert(command, run, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    assert command("shrink", "model.py", "-o", "small.py", "--seconds", 300).status == 0
    text = (tmp_path / "small.py").read_text()
    assert "torch.full([1, 1], 0.06" in text and "memory_config" not in text
    ran = run(tmp_path / "small.py")
    assert "AssertionError" in ran.err and ran.kinds == ["golden-mismatch"]
