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
        (lambda x: ttnn.open_device(l1_smal_size=32), TypeError, "l1_smal_size"),
        (lambda x: ttnn.open_mesh_device(physical_device_ids=[3]), RuntimeError, "Device 3 does not exist"),
        (lambda x: ttnn.pow(x, 2, dtyp=None), TypeError, "has no argument `dtyp`"),
        (lambda x: ttnn.gelu(x, variant="Tanh"), TypeError, "GeluVariant"),
        (lambda x: ttnn.pad(x, [160, 160], value=0), TypeError, "input_tensor_start"),
        (lambda x: ttnn.pad(x, [(0, 32)], 0, False), TypeError, "one value"),
        (lambda x: ttnn.Tensor([1.0, 2.0]), TypeError, "needs a shape"),
        (lambda x: ttnn.Tensor(torch.ones(2), torch.float32), TypeError, "torch.float32"),
        (lambda x: ttnn.typecast(x, ttnn.float32, output_tensor=x), RuntimeError, "dtypes should match"),
        (lambda x: ttnn.matmul(x, x, dtype=ttnn.float32, optional_output_tensor=x), RuntimeError, "should match"),
    ],
)
def test_a_wrong_or_unmodelled_argument_is_named(x, call, error, words):
    with pytest.raises(error, match=words):
        call(x)


@pytest.mark.parametrize(
    "call, value",
    [
        (lambda x: ttnn.add(x, 3, input_tensor_b_activations=[ttnn.UnaryOpType.SQUARE]), 10),
        (lambda x: ttnn.div(x * 7, -2, rounding_mode="floor", activations="abs"), 4),
        (lambda x: ttnn.pow(x * 3, 2, sub_core_grids=ttnn.num_cores_to_corerangeset(1, (1, 1))), 9),
        (lambda x: ttnn.addcmul(x, x, x, value=2, output_tensor=ttnn.typecast(x, ttnn.int32)), 3),
        (lambda x: ttnn.lerp(x, x * 5, 0.5, output_tensor=ttnn.typecast(x, ttnn.int32)), 3),
        (lambda x: ttnn.dropout(x, 0, 2, 1, output_tensor=ttnn.typecast(x, ttnn.int32)), 2),
    ],
)
def test_a_rare_argument_is_followed(session, x, call, value):
    assert (values_of(call(x)) == value).all() and not session.recording.findings


def test_the_constructor_takes_a_list_and_its_shape(device):
    tensor = ttnn.Tensor([1.0, 2.0], [2, 1], ttnn.float32, ttnn.ROW_MAJOR_LAYOUT, device)
    assert tensor.device() is device and tensor.to_list() == [[1.0], [2.0]]


def test_the_constructor_takes_a_pad_value():
    tensor = ttnn.Tensor(torch.ones(2, 2), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, pad_value=7)
    assert tensor.to_torch_with_padded_shape()[-1, -1] == 7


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
