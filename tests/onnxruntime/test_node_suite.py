"""ONNX's own node tests. Whatever passes on the CPU provider must pass with the plugin."""

import dataclasses
import re
import warnings
from collections import defaultdict

import lanewise.onnxruntime
import numpy as np
import pytest
from graphs import nodes_left, on_cpu, profiling, providers_that_ran, with_constants
from onnx import TensorProto
from onnx.backend.test.case.node import collect_testcases

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = collect_testcases(None)

CLAIMED = re.findall(
    r"\w+",
    """Add AveragePool BatchNormalization Clip Concat Conv ConvTranspose Div Gelu Gemm
    GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish LayerNormalization LeakyRelu MatMul
    MaxPool Mul RMSNormalization Relu Sigmoid Softmax Sub Sum Tanh Transpose
    ArgMax ArgMin Attention Cos DepthToSpace Erf Exp Expand Gather Greater GroupNormalization
    InstanceNormalization LRN Less Log LogSoftmax Mish Neg PRelu Pad Pow ReduceL1 ReduceL2
    ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
    Resize RotaryEmbedding Sin Slice SpaceToDepth Split Sqrt Swish Tile""",
)
# Forms of those operators that the plugin leaves to the engine.
UNCLAIMED = re.compile(
    "training_mode|with_argmax|_expanded|dilations(_same|.*pad_is_1_ceil_mode_is_True)"
    "|antialias|tf_crop|softcap|qk_matmul|window|nonpad"
    # Some releases of the onnx package have other answers for these than the engine has.
    "|downsample_scales.*align_corners"
)
NEWEST_OPSET = 25
# Its stored answer is two steps of fp16 from the true one, which the plugin gives.
ROUNDED_AT_EACH_NODE = "test_attention_4d_causal_fp16_expanded"

CLAIMED_CASES = defaultdict(list)
for case in CASES:
    graph = case.model.graph
    is_float = graph.input and graph.input[0].type.tensor_type.elem_type == TensorProto.FLOAT
    if len(graph.node) == 1 and is_float and not UNCLAIMED.search(case.name):
        CLAIMED_CASES[graph.node[0].op_type].append(case)

QUANTIZED = [
    *("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"),
    *("QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"),
]
# The plugin has no such tensors. It takes 4-bit ones only as a layer's constant weights.
OTHER_TYPES = re.compile(
    "int16|blocked_symmetric|int4|int2|e4m3|e5m2|float4|float6|e2m3|e3m2|e8m0|_expanded"
)
for operator in QUANTIZED:
    CLAIMED_CASES[operator] = [
        case
        for case in CASES
        if [node.op_type for node in case.model.graph.node] == [operator]
        and not OTHER_TYPES.search(case.name)
    ]


def loadable(model):
    """The newest onnx package writes versions that no engine reads yet."""
    model = with_constants(model, {})
    model.ir_version = min(model.ir_version, 11)
    for opset in model.opset_import:
        opset.version = min(opset.version, NEWEST_OPSET)
    return model


def engine_reads(case):
    try:
        return bool(on_cpu(loadable(case.model).SerializeToString()))
    except Exception:  # It is of a later opset.
        return False


def feed_of(case):
    values = [np.asarray(x) if isinstance(x, np.generic) else x for x in case.data_sets[0][0]]
    return dict(zip([each.name for each in case.model.graph.input], values, strict=False))


def in_f32(case):
    """With the answer that the engine gives for the same numbers in f32."""
    twin = next(each for each in CASES if each.name == case.name.replace("_fp16", ""))
    inputs = [x.astype(np.float32) for x in case.data_sets[0][0]]
    twin = dataclasses.replace(twin, data_sets=[(inputs, None)])
    outputs = on_cpu(loadable(twin.model).SerializeToString()).run(None, feed_of(twin))
    return dataclasses.replace(case, data_sets=[(inputs, outputs)])


def check_outputs(case, outputs):
    for actual, expected in zip(outputs, case.data_sets[0][1], strict=False):
        if np.asarray(expected).dtype.kind == "f":
            assert np.shape(actual) == np.shape(expected)
            np.testing.assert_allclose(
                actual, expected, case.rtol, max(case.atol, 1e-6), err_msg=case.name
            )
        else:
            np.testing.assert_array_equal(actual, expected, case.name)


@pytest.mark.parametrize("operator", CLAIMED + QUANTIZED)
@pytest.mark.parametrize("has_constant_weights", [False, True])
def test_a_claimed_operator_passes_on_the_plugin(operator, has_constant_weights, tmp_path):
    cases = [case for case in CLAIMED_CASES[operator] if engine_reads(case)]
    assert cases
    for case in cases:
        feed = feed_of(case)
        constants = dict(list(feed.items())[1:]) if has_constant_weights else {}
        model = with_constants(loadable(case.model), constants)
        if operator not in QUANTIZED:
            del model.graph.output[1:]  # A norm's statistics must go unused.
        session = lanewise.onnxruntime.session(
            model.SerializeToString(), threads=1, options=profiling(tmp_path)
        )
        check_outputs(
            case, session.run(None, {name: feed[name] for name in feed.keys() - constants})
        )
        assert providers_that_ran(session) == [lanewise.onnxruntime.PROVIDER], (
            case.name,
            nodes_left(model.SerializeToString()),
        )


@pytest.mark.filterwarnings("ignore:Lanewise took none")
def test_the_whole_suite_does_no_worse():
    compared = 0
    for case in CASES:
        model = loadable(case.model).SerializeToString()
        try:
            check_outputs(case, on_cpu(model).run(None, feed_of(case)))
        except Exception:  # The engine itself lacks or fails this case.
            continue
        outputs = lanewise.onnxruntime.session(model, threads=1).run(None, feed_of(case))
        check_outputs(in_f32(case) if case.name == ROUNDED_AT_EACH_NODE else case, outputs)
        compared += 1
    assert compared > 1000
