"""An argument is followed or refused by name, and so is a name."""

import importlib

import pytest
import torch
from programs import put, sharded
from tensors import values_of

from engine import ttnn
from engine.hosts.builtin.api.modules import as_ttnn, installed_names


@pytest.fixture
def x(device):
    return put(torch.ones(128, 128), device)


@pytest.mark.parametrize("name", ["sort", "experimental.nlp_create_qkv_heads_decode", "graph"])
def test_a_name_of_the_installed_ttnn_says_how_to_get_it(name):
    with pytest.raises(NotImplementedError, match=r"installed ttnn has it.*tilescope\[real\]") as refusal:
        eval(f"ttnn.{name}")
    assert name in str(refusal.value) and "Did you mean" not in str(refusal.value)


@pytest.mark.parametrize("statement", ["import ttnn.graph", "from ttnn import sort", "from ttnn.tracer import trace"])
def test_an_import_gets_the_same_refusal(statement):
    with as_ttnn(), pytest.raises((ImportError, NotImplementedError), match="installed ttnn has it"):
        exec(statement, {})


def test_only_a_likely_typo_gets_a_close_name():
    with pytest.raises(AttributeError, match="Did you mean ttnn.softmax"):
        _ = ttnn.sofmax
    with pytest.raises(AttributeError) as refusal:
        _ = ttnn.make_coffee
    assert "Did you mean" not in str(refusal.value)


def test_every_enum_and_config_imports():
    with as_ttnn():
        assert importlib.import_module("ttnn.model_preprocessing").preprocess_model_parameters
    assert all(isinstance(getattr(ttnn, name), type) for name in installed_names()["configs"].split())
    assert all(list(getattr(ttnn, name)) for name, members in installed_names()["enums"].items() if members)


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda x: ttnn.matmul(x, x, program_config=42), TypeError, "program_config"),
        (lambda x: ttnn.exp(x, memory_config="L1"), TypeError, "memory_config"),
        (lambda x: ttnn.exp(x, core_grid=None), TypeError, "core_grid"),
        (lambda x: ttnn.WormholeComputeKernelConfig(fp32_dest_acc=True), TypeError, "fp32_dest_acc"),
        (lambda x: ttnn.matmul(x, x, sub_device_id=1), NotImplementedError, r"matmul\(sub_device_id="),
    ],
)
def test_a_wrong_or_unmodelled_argument_is_named(x, call, error, words):
    with pytest.raises(error, match=words):
        call(x)


def test_an_op_keeps_to_the_cores_that_it_is_given(session, x):
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(2, 3), ttnn.CoreCoord(3, 3))])
    assert (values_of(ttnn.neg(x, sub_core_grids=cores)) == -1).all()
    (launch,) = session.recording.ops[1].launches
    assert {tuple(thread.core) for thread in launch.events.threads} == {(2, 3), (3, 3)}


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda shards, rows: ttnn.sum(shards, -1), "N_slices > 1"),
        (lambda shards, rows: ttnn.typecast(shards, ttnn.float32, memory_config=ttnn.L1_MEMORY_CONFIG), "to match"),
        (lambda shards, rows: rows + 1, "must be tile"),
    ],
)
def test_shards_that_ttnn_has_no_program_for(device, call, words):
    shards = put(torch.ones(2, 7, 32), device, memory_config=sharded("HEIGHT", 2, 1, [32, 32]))
    rows = put(
        torch.ones(32, 32), device, layout=ttnn.ROW_MAJOR_LAYOUT, memory_config=sharded("HEIGHT", 2, 1, [16, 32])
    )
    with pytest.raises(RuntimeError, match=words):
        call(shards, rows)
