"""The backend's products and buffers, through ggml's own API."""

import contextlib
import ctypes

import gguf
import numpy as np
import pytest
from backend import BACKEND, PROGRAMS
from ggml_api import FORMATS, Ggml, Tensors, Type, random_weights, type_named

in_every_format = pytest.mark.parametrize(
    "kind", [type_named(name) for name in FORMATS], ids=FORMATS
)


@pytest.fixture(scope="module")
def ggml():
    library = Ggml(PROGRAMS)
    assert library.backend_load(bytes(BACKEND))
    return library


class Rig(contextlib.ExitStack):
    """Weights in our buffers, and the rest in the CPU's."""

    def __init__(self, ggml):
        super().__init__()
        self.ggml = ggml
        self.random = np.random.default_rng(1)
        self.device = ggml.device("Lanewise")
        self.host = ggml.backend_dev_buffer_type(ggml.device("CPU"))
        self.own = ggml.backend_dev_buffer_type(self.device)
        self.io = self.tensors()

    def tensors(self):
        return self.enter_context(Tensors(self.ggml))

    def tensor(self, kind, shape, values, buffer_type):
        tensors = self.tensors()
        tensor = tensors.new(kind, shape)
        tensors.allocate(buffer_type, are_weights=buffer_type == self.own)
        if values is not None:
            tensors.write(tensor, values)
        return tensor

    def weight(self, kind, shape, buffer_type=None):
        """The tensor, and the numbers that the gguf package finds in its bytes."""
        blocks = random_weights(kind, shape, self.random)
        decoded = gguf.quants.dequantize(blocks, kind).astype(np.float64)
        return self.tensor(kind, shape, blocks, buffer_type or self.own), decoded

    def values(self, *shape):
        """Each 32 have 127 steps, so that quantising them loses nothing."""
        values = self.random.integers(-127, 128, shape).astype(np.float32)
        values[..., ::32] = 127
        return values / 64

    def input(self, values):
        kind = Type.I32 if values.dtype == np.int32 else Type.F32
        return self.tensor(kind, values.shape, values, self.host)

    def start(self, device, threads):
        backend = self.ggml.start(device, threads)
        self.callback(self.ggml.backend_free, backend)
        return backend

    def scheduler(self, threads):
        backends = [
            self.start(device, threads) for device in (self.device, self.ggml.device("CPU"))
        ]
        array = (ctypes.c_void_p * 2)(*backends)
        scheduler = self.ggml.backend_sched_new(array, None, 2, 2048, False, True)
        self.callback(self.ggml.backend_sched_free, scheduler)
        return scheduler

    def compute(self, operator, *operands, threads=1, status=0):
        """On our backend alone, so that nothing else can have made the result."""
        tensors = self.tensors()
        result = getattr(self.ggml, operator)(tensors.context, *operands)
        tensors.allocate(self.host)
        tensors.write(result, np.full(self.ggml.nbytes(result) // 4, np.nan, np.float32))
        backend = self.start(self.device, threads)
        assert self.ggml.backend_graph_compute(backend, tensors.graph(result)) == status
        return tensors.read(result)


@pytest.fixture
def rig(ggml):
    with Rig(ggml) as each:
        yield each


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected.ravel(), rtol=0, atol=1e-5 * abs(expected).max())


@in_every_format
@pytest.mark.parametrize(("rows", "outputs", "depth"), [(1, 70, 768), (2, 5, 256), (47, 130, 4608)])
def test_a_product_agrees_with_the_gguf_package(rig, kind, rows, outputs, depth):
    weight, decoded = rig.weight(kind, (outputs, depth))
    x = rig.values(rows, depth)
    assert_close(rig.compute("mul_mat", weight, rig.input(x)), x @ decoded.T)


@in_every_format
def test_bits_follow_neither_the_batch_nor_the_threads(rig, kind):
    weight, _ = rig.weight(kind, (600, 1024))
    x = rig.random.standard_normal((70, 1024), np.float32)
    whole = rig.compute("mul_mat", weight, rig.input(x))
    for rows, threads in [(1, 1), (1, 2), (2, 1), (3, 3), (13, 2), (70, 2), (70, 7)]:
        part = rig.compute("mul_mat", weight, rig.input(x[-rows:]), threads=threads)
        assert part.tobytes() == whole[-rows * 600 :].tobytes(), (rows, threads)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("matrices", [(1, 1), (1, 3), (2, 1), (2, 6)])
def test_matrices_are_broadcast_over_a_permuted_input(rig, matrices, threads):
    weight, decoded = rig.weight(Type.Q4_K, (*matrices, 20, 256))
    x = rig.values(4, 5, 6, 256)
    view = rig.ggml.permute(rig.tensors().context, rig.input(x), 0, 2, 1, 3)
    spread = decoded.repeat(4 // matrices[0], 0).repeat(6 // matrices[1], 1)
    expected = x.swapaxes(1, 2) @ spread.swapaxes(2, 3)
    assert_close(rig.compute("mul_mat", weight, view, threads=threads), expected)


@in_every_format
@pytest.mark.parametrize(("tokens", "inputs"), [(1, 1), (1, 3), (40, 1), (40, 3)])
def test_experts_take_the_rows_that_are_routed_to_them(rig, kind, tokens, inputs):
    weight, decoded = rig.weight(kind, (12, 40, 512))
    x = rig.values(tokens, inputs, 512)
    # As in a model, the choices are the first few of each token's ranking.
    ranking = np.array([rig.random.permutation(12) for _ in range(tokens)], np.int32)
    chosen = rig.ggml.view_2d(rig.tensors().context, rig.input(ranking), 3, tokens, 12 * 4, 0)
    results = [
        rig.compute("mul_mat_id", weight, rig.input(x), chosen, threads=threads)
        for threads in (1, 2, 5)
    ]
    assert_close(results[0], decoded[ranking[:, :3]] @ x[..., None])
    assert len({each.tobytes() for each in results}) == 1


def test_an_expert_of_minus_one_gives_zeros_and_one_beyond_the_last_fails(rig, capfd):
    weight, decoded = rig.weight(Type.Q8_0, (2, 20, 64))
    x = rig.values(1, 1, 64)
    found = rig.compute("mul_mat_id", weight, rig.input(x), rig.input(np.int32([[-1, 1]])))
    assert_close(found, np.stack([np.zeros(20), decoded[1] @ x.ravel()]))
    rig.compute("mul_mat_id", weight, rig.input(x), rig.input(np.int32([[0, 2]])), status=-1)
    assert "there is no expert 2" in capfd.readouterr().err


@in_every_format
def test_a_weight_is_packed_in_little_more_than_its_size_and_reads_back_whole(rig, kind):
    blocks = random_weights(kind, (2, 256, 1024), rig.random).ravel()
    tensors = rig.tensors()
    weight = tensors.new(kind, (2, 256, 1024))
    assert rig.ggml.backend_buffer_get_size(tensors.allocate(rig.own)) <= 1.05 * blocks.size
    for start, end in [(1001, blocks.size - 7), (0, 1001), (blocks.size - 7, blocks.size)]:
        tensors.write(weight, blocks[start:end], start)
    np.testing.assert_array_equal(tensors.read(weight, np.uint8), blocks)


def test_a_buffer_is_cleared_and_holds_other_tensors_as_they_are(rig):
    tensors = rig.tensors()
    weight, plain = tensors.new(Type.Q5_K, (3, 256)), tensors.new(Type.F32, (9,))
    rig.ggml.backend_buffer_clear(tensors.allocate(rig.own), 7)
    for tensor in (weight, plain):
        rig.ggml.backend_tensor_memset(tensor, 9, 4, 2)
        found = tensors.read(tensor, np.uint8)
        assert list(found) == [7] * 4 + [9] * 2 + [7] * (found.size - 6)


def test_weights_that_were_never_set_fail_the_graph(rig, capfd):
    weight = rig.tensor(Type.Q4_0, (16, 32), None, rig.own)
    rig.compute("mul_mat", weight, rig.input(rig.values(1, 32)), status=-1)
    assert "never set" in capfd.readouterr().err


def test_the_scheduler_leaves_all_else_to_the_cpu(rig):
    ggml = rig.ggml
    ours, our_values = rig.weight(Type.Q6_K, (32, 256))
    theirs, their_values = rig.weight(Type.Q8_0, (32, 256), rig.host)
    values = rig.values(32, 256)
    x = rig.input(values[:3])
    tensors = rig.tensors()
    products = [ggml.mul_mat(tensors.context, w, x) for w in (ours, theirs, rig.input(values))]
    total = ggml.add(tensors.context, ggml.add(tensors.context, *products[:2]), products[2])
    scheduler = rig.scheduler(threads=2)
    graph = tensors.graph(total)
    assert ggml.backend_sched_alloc_graph(scheduler, graph)
    places = [ggml.backend_sched_get_tensor_backend(scheduler, each) for each in [*products, total]]
    assert [ggml.backend_name(place) for place in places] == [b"Lanewise", b"CPU", b"CPU", b"CPU"]
    assert ggml.backend_sched_graph_compute(scheduler, graph) == 0
    assert_close(tensors.read(total), values[:3] @ (our_values + their_values + values).T)


@pytest.mark.parametrize("rows", [(0, 40), (16, 8), (3, 21)], ids=str)
def test_a_view_of_a_packed_weight_gives_its_own_rows(rig, rows):
    """Models cut fused weights apart, and ggml's CPU cannot read ours."""
    ggml, (first, count) = rig.ggml, rows
    weight, decoded = rig.weight(Type.Q4_0, (40, 64))
    x = rig.values(3, 64)
    tensors = rig.tensors()
    view = ggml.view_2d(tensors.context, weight, 64, count, 36, first * 36)
    product = ggml.mul_mat(tensors.context, view, rig.input(x))
    scheduler = rig.scheduler(threads=1)
    assert ggml.backend_sched_graph_compute(scheduler, tensors.graph(product)) == 0
    assert_close(tensors.read(product), x @ decoded[first : first + count].T)
