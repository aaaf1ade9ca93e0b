"""Layers that run as one call."""

import pickle

import lanewise
import numpy as np
import pytest
from helpers import floats


@pytest.fixture
def block():
    return [
        lanewise.Conv(floats(144, 24, 1, 1), floats(144), activation="relu6", name="expand"),
        lanewise.Conv(floats(144, 1, 3, 3), groups=144, pads=1, activation="relu6"),
        lanewise.Conv(floats(24, 144, 1, 1), name="project"),
    ]


def test_it_gives_the_bits_of_its_layers_in_one_call(block):
    x = floats(2, 90, 56, 24)
    expected = block[2](block[1](block[0](x)), residual=x)
    chain = pickle.loads(pickle.dumps(lanewise.Chain(block)))
    with lanewise.profile() as profile:
        assert np.array_equal(chain(x, residual=x), expected)
    assert [(each.operation, each.name) for each in profile.entries] == [("chain", "project")]
    assert chain(x, residual=x, out=x) is x
    assert np.array_equal(x, expected)


def test_dense_layers_take_any_leading_axes():
    layers = [
        lanewise.Dense(floats(96, 64), weight_format="q4_0", activation="gelu"),
        lanewise.Dense(floats(10, 96), weight_format="f16"),
    ]
    x = floats(3, 700, 64)
    assert np.array_equal(lanewise.Chain(layers)(x), layers[1](layers[0](x)))


def test_the_finite_check_sees_between_the_layers(block):
    weight = floats(144, 24, 1, 1)
    weight[5] = np.inf
    block[0] = lanewise.Conv(weight, name="expand")
    with lanewise.check_finite(), pytest.raises(lanewise.NotFiniteError, match='conv "expand"'):
        lanewise.Chain(block)(floats(1, 90, 56, 24))


def test_errors_name_the_cause(block):
    with pytest.raises(ValueError, match="at least one layer"):
        lanewise.Chain([])
    with pytest.raises(TypeError, match=r"layers\[1\] is str"):
        lanewise.Chain([block[0], "relu"])
    with pytest.raises(ValueError, match=r"layers\[1\] takes 24 channels"):
        lanewise.Chain([block[0], block[0]])(floats(1, 4, 4, 24))
    with pytest.raises(ValueError, match="batch, height, width, 24"):
        lanewise.Chain(block)(floats(4, 24))
