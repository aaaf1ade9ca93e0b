"""Recipes for attention as one node, and for the engine's own fused nodes."""

import numpy as np
from operators import IMAGES, recipe, window


class Sizes:
    """Of one attention node. The batch, the tokens and the past change from run to run."""

    def __init__(self, s, groups=(1, 1, 2, 3), depths=(2, 4, 8, 16)):
        self.s, self.depth, self.key_heads = s, s.choice(depths), s.between(1, 3)
        self.heads = self.key_heads * s.choice(groups)
        self.runs = {
            run: {"b": s.between(1, 2), "q": s.choice([1, 1, 2, 5]), "p": s.choice([0, 1, 3, 9])}
            for run in s.model.live_runs
        }
        self.set(k=lambda n: n["q"])

    def set(self, **rules):
        for sizes in self.runs.values():
            sizes |= {name: rule(sizes) for name, rule in rules.items()}
            sizes["t"] = sizes["p"] + sizes.get("k", 0)

    def each(self, draw, *shape):
        """Letters stand for the sizes of a run."""
        return self.s.input(
            {
                run: np.asarray(draw([sizes.get(size, size) for size in shape], sizes))
                for run, sizes in self.runs.items()
                if run in self.s.model.live_runs
            }
        )

    def floats(self, *shape):
        return self.each(lambda sizes, _: self.s.model.floats(sizes), *shape)

    def flags(self, dtype, *shape):
        """The first key is never hidden, since the engine's answer would then be by chance."""

        def draw(sizes, _):
            flags = self.s.model.numbers.random(sizes) < 0.7
            flags[..., 0] = True
            return flags.astype(dtype)

        return self.each(draw, *shape)

    def wholes(self, dtype, high, *shape):
        return self.each(lambda n, _: self.s.model.numbers.integers(0, high, n, dtype), *shape)

    def bias(self):
        return self.floats(self.s.choice([1, "b"]), self.s.choice([1, self.heads]), "q", "t")

    def padding(self):
        def ends(sizes, run):
            return self.s.model.numbers.integers(1, run["t"] + 1, sizes, np.int32)

        return self.s.choice(
            [
                lambda: None,
                lambda: self.each(ends, "b"),
                lambda: self.flags(np.int32, "b", "t"),
                lambda: self.flags(np.int32, "b", "q", "t"),
            ]
        )()


@recipe("Attention")
def attention(s, operator):
    n, has_past, is_joined = Sizes(s), s.chance(0.5), s.chance(0.4)
    n.set(k=lambda sizes: s.choice([sizes["q"], 1, 7]), p=lambda sizes: sizes["p"] * has_past)
    depths = [n.depth, n.depth, s.choice([n.depth, 3])]
    operands = [
        n.floats("b", tokens, heads * depth) if is_joined else n.floats("b", heads, tokens, depth)
        for tokens, heads, depth in zip("qkk", [n.heads, *[n.key_heads] * 2], depths, strict=True)
    ]
    shape = s.choice([["q", "t"], ["b", 1, "q", "t"], [1, n.heads, "q", "t"]])
    mask = s.maybe(n.flags(bool, *shape) if s.chance(0.5) else n.floats(*shape))
    past = [n.floats("b", n.key_heads, "p", depth) if has_past else None for depth in depths[1:]]
    has_counts = s.opset >= 24 and not has_past and s.chance(0.3)
    counts = n.each(lambda b, run: np.full(b, max(1, run["t"] - 1)), "b") if has_counts else None
    attributes = {
        "q_num_heads": n.heads if is_joined else None,
        "kv_num_heads": n.key_heads if is_joined else None,
        "is_causal": s.maybe(int(s.chance(0.7))),
        "scale": s.maybe(0.3),
        "softcap": s.choice([None] * 5 + [0.0, 2.0]),
        "softmax_precision": s.maybe(1),
        "qk_matmul_output_mode": s.maybe(0),
        "left_window_size": s.choice([None, -1, -1, 2]),
        "right_window_size": s.maybe(-1, 0.8),
    }
    return s.node(operator, *operands, mask, *past, counts, outputs=1 + 2 * has_past, **attributes)


def masking(s, n):
    return {
        "num_heads": n.heads,
        "scale": s.maybe(0.3),
        "unidirectional": s.maybe(1, 0.3),
        "mask_filter_value": s.maybe(-1e9, 0.3),
    }


@recipe("com.microsoft.Attention")
def packed_attention(s, operator):
    n, has_past, width = Sizes(s, groups=[1]), s.chance(0.4), s.size(1)
    n.set(p=lambda sizes: sizes["p"] * has_past)
    widths = [n.heads * n.depth] * 2 + [n.heads * (n.depth if has_past else s.choice([n.depth, 3]))]
    return s.node(
        operator,
        n.floats("b", "q", width),
        s.model.floats([width, sum(widths)]) / np.float32(width),
        s.weights([sum(widths)]),
        n.padding(),
        n.floats(2, "b", n.heads, "p", n.depth) if has_past else None,
        s.maybe(n.bias(), 0.3),
        outputs=1 + has_past,
        qkv_hidden_sizes=s.maybe(widths, 0.3 if len(set(widths)) == 1 else 1),
        **masking(s, n),
    )


@recipe("com.microsoft.MultiHeadAttention")
def multi_head_attention(s, operator):
    n, has_past = Sizes(s, groups=[1]), s.chance(0.4)
    n.set(k=lambda sizes: sizes["q"] if has_past or s.chance(0.5) else 7)
    n.set(p=lambda sizes: sizes["p"] * has_past)
    width = n.heads * n.depth
    shape = ["b", n.heads, "k", n.depth] if not has_past and s.chance(0.3) else ["b", "k", width]
    return s.node(
        operator,
        n.floats("b", "q", width),
        n.floats(*shape),
        n.floats(*shape),
        s.maybe(s.weights([3 * width])),
        n.padding(),
        s.maybe(n.bias(), 0.3),
        *[n.floats("b", n.heads, "p", n.depth) for _ in range(2 * has_past)],
        outputs=1 + 2 * has_past,
        **masking(s, n),
    )


def tables(s, *shape):
    angles = s.model.numbers.uniform(0, 7, shape).astype(np.float32)
    return np.cos(angles), np.sin(angles)


@recipe("com.microsoft.GroupQueryAttention")
def group_query_attention(s, operator):
    n, rotates = Sizes(s, depths=(16, 32)), s.chance(0.5)
    # The engine takes several fresh tokens after a past only for a batch of one.
    n.set(b=lambda sizes: 1 if sizes["q"] > 1 and sizes["p"] > 0 else sizes["b"])
    n.set(room=lambda sizes: s.choice([sizes["p"], sizes["t"] + 2]))

    def last_keys(shape, run):
        counts = np.full(shape, run["t"] - 1, np.int32)
        counts[1:] -= min(run["p"], 2)
        return counts

    widths = [n.heads * n.depth, *[n.key_heads * n.depth] * 2]
    fresh = [n.floats("b", "q", width) for width in widths]
    return s.node(
        operator,
        *(fresh if s.chance(0.6) else [n.floats("b", "q", sum(widths)), None, None]),
        *[n.floats("b", n.key_heads, "room", n.depth) for _ in range(2)],
        n.each(last_keys, "b"),
        n.each(lambda _, run: np.int32(run["t"])),
        *(tables(s, 20, s.choice([8, n.depth // 2])) if rotates else [None, None]),
        s.maybe(n.wholes(np.int64, 20, "b", "q"), 0.2 * rotates),
        s.maybe(n.bias(), 0.2),
        outputs=3,
        num_heads=n.heads,
        kv_num_heads=n.key_heads,
        scale=s.maybe(0.3),
        local_window_size=s.choice([None, None, -1, 1, 3]),
        do_rotary=int(rotates),
        rotary_interleaved=s.maybe(1, 0.3),
    )


@recipe("RotaryEmbedding", "com.microsoft.RotaryEmbedding")
def rotary_embedding(s, operator):
    n, is_joined = Sizes(s), s.chance(0.5)
    x = n.floats("b", "q", n.heads * n.depth) if is_joined else n.floats("b", n.heads, "q", n.depth)
    turned = s.maybe(s.choice([2, n.depth]), 0.4)
    pairs, positions = (turned or n.depth) // 2, n.wholes(np.int64, 20, "b", "q")
    if operator != "RotaryEmbedding":
        inputs = [positions if s.chance(0.7) else n.wholes(np.int64, 9, 1), *tables(s, 20, pairs)]
    elif s.chance(0.6):
        inputs = [*tables(s, 20, pairs), positions]
    else:
        inputs = [n.floats("b", "q", pairs) for _ in range(2)]
    attributes = {"num_heads": n.heads, "rotary_embedding_dim": turned, "interleaved": s.maybe(1)}
    return s.node(operator, x, *inputs, **attributes)


@recipe("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def skip_norm(s, operator):
    x = s.pick((2, 3, 3), fixed=[-1])
    if s.chance(0.5):
        x = s.node("MatMul", x, s.weights([x.shape[-1], s.size(2)]))
    vectors = [s.weights(x.shape[-1:]) for _ in range(s.between(1, 3 - ("Simplified" in operator)))]
    outputs = s.choice([1, [0, 3]])
    return s.node(operator, x, s.related(x, list), *vectors, outputs=outputs, epsilon=s.maybe(0.1))


@recipe("com.microsoft.EmbedLayerNormalization")
def embedding_norm(s, operator):
    n, width, has_segments = Sizes(s), s.size(4), s.chance(0.7)
    return s.node(
        operator,
        n.wholes(np.int32, 9, "b", "q"),
        n.wholes(np.int32, 2, "b", "q") if has_segments else None,
        s.weights([9, width]),
        s.weights([6, width]),
        s.weights([2, width]) if has_segments else None,
        s.weights([width]),
        s.weights([width]),
        s.maybe(n.flags(np.int32, "b", "q")),
        s.maybe(n.wholes(np.int32, 6, s.choice([1, "b"]), "q"), 0.3),
        outputs=s.between(2, 3),
        epsilon=s.maybe(0.1),
    )


@recipe("com.microsoft.FusedConv")
def fused_convolution(s, operator):
    x = s.pick(IMAGES, fixed=[1])
    kernel, outputs = [s.choice([1, 1, 3]) for _ in x.shape[2:]], s.size(1)
    inputs = [x, s.weights([outputs, x.shape[1], *kernel]), s.maybe(s.weights([outputs]))]
    attributes = window(s, kernel) | {"kernel_shape": kernel}
    if s.chance(0.4):
        attributes = {"auto_pad": "SAME_UPPER", "kernel_shape": kernel}
        inputs.append(s.related(x, lambda shape: [shape[0], outputs, *shape[2:]]))
    activations = {"Relu": None, "Tanh": None, "LeakyRelu": [0.1], "Clip": [-0.5, 1.0]}
    name, numbers = s.choice([*activations.items(), ("HardSigmoid", [0.3, 0.4])])
    return s.node(operator, *inputs, activation=name, activation_params=numbers, **attributes)


@recipe("com.microsoft.FusedMatMul")
def fused_matmul(s, operator):
    a, turns_a, turns_b, columns = s.pick((2, 3, 4)), s.chance(0.4), s.chance(0.5), s.size()

    def shape_of_b(shape):
        return [*shape[:-2], *[shape[-2 if turns_a else -1], columns][:: -1 if turns_b else 1]]

    b = s.related(a, shape_of_b) if s.chance(0.6) else s.weights(shape_of_b(a.shape)[-2:])
    return s.node(operator, a, b, transA=int(turns_a), transB=int(turns_b), alpha=s.maybe(0.5))
