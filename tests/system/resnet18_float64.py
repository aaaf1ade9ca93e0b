"""ResNet-18 in float64 NumPy, sharing nothing with the example."""

import json

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image


def read_weights(path):
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(
            data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]], "<f4"
        )
        .reshape(entry["shape"])
        .astype(np.float64)
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def read_photo(path):
    pixels = np.asarray(Image.open(path).convert("RGB"), np.float64) / 255
    side = min(pixels.shape[:2])
    for _ in range(2):
        square = pixels[(len(pixels) - side) // 2 :]
        rows = [square[i * side // 224 : -(-(i + 1) * side // 224)].mean(0) for i in range(224)]
        pixels = np.stack(rows, axis=1)
    return (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def windows(x, kernel, stride, fill=0.0):
    pad = kernel // 2
    padded = np.pad(x, ((pad, pad), (pad, pad), (0, 0)), constant_values=fill)
    return sliding_window_view(padded, (kernel, kernel), (0, 1))[::stride, ::stride]


def logits(model, photo):
    weights = read_weights(model)

    def conv(x, name, norm, stride):
        kernel = weights[f"{name}.weight"]
        y = np.tensordot(windows(x, kernel.shape[2], stride), kernel, ((2, 3, 4), (1, 2, 3)))
        y = (y - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return y * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = conv(read_photo(photo), "conv1", "bn1", 2).clip(0)
    x = windows(x, 3, 2, -np.inf).max((3, 4))
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = conv(x, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
        if stride == 2:
            x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (conv(y, f"{block}.conv2", f"{block}.bn2", 1) + x).clip(0)
    return weights["fc.weight"] @ x.mean((0, 1)) + weights["fc.bias"]
