"""Ops whose headers hold forms that only the vendor's compiler takes."""

import torch


def test_sfpi_code_in_the_replay_buffer(ttnn, put, session):
    a, b, c = torch.randint(-8, 8, (3, 32, 32)).bfloat16()
    assert torch.equal(ttnn.to_torch(ttnn.mac(put(a), put(b), put(c))), a * b + c)
    assert session.recording.findings == []


def test_an_array_of_no_elements_in_a_block_sharded_norm(ttnn, put, session):
    values = torch.randn(128, 64, generator=torch.Generator().manual_seed(0))
    blocks = ttnn.create_sharded_memory_config((128, 64), ttnn.CoreGrid(y=2, x=2), ttnn.ShardStrategy.BLOCK)
    config = ttnn.LayerNormShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=(2, 2), subblock_w=1, block_h=2, block_w=1, inplace=False
    )
    # With two rows of tiles for each core, both cores of a row take part in the sums.
    normed = ttnn.layer_norm(put(values, memory_config=blocks), program_config=config, memory_config=blocks)
    assert torch.allclose(ttnn.to_torch(normed).float(), torch.nn.functional.layer_norm(values, [64]), atol=0.1)
    assert not any(finding.is_error for finding in session.recording.findings)


def test_a_constant_with_the_name_of_a_macro_of_the_c_library(ttnn, put, session):
    values = torch.linspace(0.5, 6, 1024).view(32, 32).bfloat16()
    assert torch.allclose(ttnn.to_torch(ttnn.lgamma(put(values))).float(), values.float().lgamma(), atol=0.06)
    assert session.recording.findings == []
