"""A program that copies eight tiles, in which a test puts its own reader, compute kernel or writer."""

import torch
from programs import copy_tiles, launch, put, read_tiles, recorded, whole_numbers, write_tiles

from engine import ttnn

X = whole_numbers(32, 256)
CBS = {0: (ttnn.bfloat16, 2), 16: (ttnn.bfloat16, 2)}


def run(reader=None, compute=copy_tiles, writer=None, cbs=CBS, cores=2, schedule=None, **options):
    result = None
    with recorded(schedule=schedule) as (recording, device):
        x = put(X, device)
        kernels = reader or read_tiles(0), compute, writer or write_tiles()
        result = ttnn.to_torch(launch([x], ttnn.empty_like(x), cbs, *kernels, cores, **options)).float()
    return recording, result


def assert_clean(recording, result):
    assert [finding.message for finding in recording.findings] == []
    assert torch.equal(result, X)
