"""ONNX's own test vectors, through the public API on every tier."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from builds import on_each_machine, program_on, run_json, tiers_on
from onnx import helper, numpy_helper

DATA = Path("/usr/share/libonnx-testdata/data")
POOLS = {"MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"}
OPERATORS = {"Conv", "ConvTranspose", "Gemm", "MatMul", *POOLS}
LEFT_OUT = {"test_maxpool_2d_uint8": "its tensors are not floats"}


INTEGER_OPERATORS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}
TYPES = {"float32": 0, "uint8": 1, "int8": 2, "int32": 3}


def find_cases(operators):
    for folder in sorted([*DATA.glob("node/*"), *DATA.glob("pytorch-converted/*")]):
        graph = onnx.load(folder / "model.onnx").graph
        if operators & {node.op_type for node in graph.node} and folder.name not in LEFT_OUT:
            yield pytest.param(folder, graph, id=folder.name)


CASES = list(find_cases(OPERATORS))
INTEGER_CASES = list(find_cases(INTEGER_OPERATORS))


def read_tensors(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def attributes_of(node):
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {name: x.decode() if isinstance(x, bytes) else x for name, x in values.items()}


def reshape(node, x):
    """The nodes that exporters put around the one under test."""
    attributes = attributes_of(node)
    if node.op_type == "Transpose":
        return x.transpose(attributes["perm"])
    return {"Unsqueeze": np.expand_dims, "Squeeze": np.squeeze}[node.op_type](
        x, tuple(attributes["axes"])
    )


def compute(is_emulated, node, inputs, expected):
    if node.op_type == "Gemm" and len(inputs) == 3:
        inputs[2] = np.broadcast_to(inputs[2], expected.shape)
    return on_every_tier(is_emulated, node.op_type, attributes_of(node), inputs)


def on_every_tier(is_emulated, op, attributes, inputs):
    tensors = [
        {"shape": x.shape, "values": x.ravel().tolist(), "type": TYPES[x.dtype.name]}
        for x in inputs
    ]
    request = json.dumps({"op": op, "attributes": attributes, "inputs": tensors})
    outputs = run_json(*program_on(is_emulated, "tests/onnx_runner"), input=request)
    assert outputs.keys() == tiers_on(is_emulated)
    return {isa: np.reshape(x["values"], x["shape"]) for isa, x in outputs.items()}


def test_the_package_has_the_cases():
    assert len(CASES) >= 100 and len(INTEGER_CASES) >= 6


@on_each_machine
@pytest.mark.parametrize(("folder", "graph"), CASES)
def test_case(folder, graph, is_emulated):
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    names = [each.name for each in graph.input if each.name not in values]
    values |= zip(names, read_tensors(folder, "input"), strict=True)
    # Lanewise has no argmax, so of a MaxPool's two outputs only the values are compared.
    expected = read_tensors(folder, "output")[0]
    outputs = {}
    for node in graph.node:
        if node.op_type in OPERATORS:
            outputs = compute(is_emulated, node, [values[name] for name in node.input], expected)
        elif outputs:
            outputs = {isa: reshape(node, x) for isa, x in outputs.items()}
        else:
            values[node.output[0]] = reshape(node, values[node.input[0]])
    assert outputs
    for isa, output in outputs.items():
        assert output.shape == expected.shape, isa
        np.testing.assert_allclose(output, expected, rtol=1e-5, atol=1e-6, err_msg=isa)


@on_each_machine
@pytest.mark.parametrize(("folder", "graph"), INTEGER_CASES)
def test_integer_case(folder, graph, is_emulated):
    (node,) = graph.node
    inputs, (expected,) = read_tensors(folder, "input"), read_tensors(folder, "output")
    if node.op_type.endswith("Integer"):
        x, w, x_zero, w_zero = [*inputs, np.zeros(1, inputs[1].dtype)][:4]
        one = np.ones(1, np.float32)
        inputs = [x, one, x_zero, w, one, w_zero, one, np.zeros(1, np.int32)]
    if "Conv" in node.op_type:
        inputs[0], expected = np.moveaxis(inputs[0], 1, -1), np.moveaxis(expected, 1, -1)
        inputs = [*inputs, np.zeros(1, np.int32)][:9]
        for i in (4, 5, 8):
            inputs[i] = np.broadcast_to(inputs[i], len(inputs[3]))
    else:
        for i in (0, 3):
            inputs[i] = inputs[i].reshape(-1, *inputs[i].shape[-2:])
    outputs = on_every_tier(
        is_emulated, "Integer", attributes_of(node) | {"shape": expected.shape}, inputs
    )
    for isa, output in outputs.items():
        np.testing.assert_array_equal(output, expected, err_msg=isa)
