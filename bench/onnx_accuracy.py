"""How far trained models stray from their f32 outputs in int16 and int8, and in OpenVINO's bf16.

Needs the wheel, onnx, onnxruntime, openvino, pillow and tokenizers<1.
"""

import argparse
import importlib
from pathlib import Path
from typing import Any

import numpy as np
from downloads import download
from numpy.typing import NDArray
from onnx_models import DYNAMIC_INT8, TRAINED_NAMES, Feed, model_path
from onnx_speed import open_openvino, open_session

TOKENS = 128
MOST_PASSAGES = 8
# The mean and deviation of each colour that the models were trained with.
COLOURS = {
    "resnet50": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "vit": ((0.5,) * 3, (0.5,) * 3),
}


def passages(text: Path) -> list[Feed]:
    vocabulary = download("google-bert/bert-base-uncased", "tokenizer.json")
    tokenizer = importlib.import_module("tokenizers").Tokenizer.from_file(str(vocabulary))
    start, *ids, end = tokenizer.encode(text.read_text(encoding="utf-8-sig")).ids
    starts = range(0, len(ids), TOKENS - 2)[:MOST_PASSAGES]
    rows = [np.array([[start, *ids[i : i + TOKENS - 2], end]]) for i in starts]
    return [
        {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": 0 * row}
        for row in rows
    ]


def photograph(path: Path, name: str) -> Feed:
    image = importlib.import_module("PIL.Image").open(path).convert("RGB")
    square = importlib.import_module("PIL.ImageOps").fit(image, (224, 224))
    mean, deviation = COLOURS[name]
    pixels = (np.asarray(square) / 255 - mean) / deviation
    return {"image": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}


def relative_error(result: NDArray[Any], exact: NDArray[Any]) -> float:
    return float(np.linalg.norm(result - exact) / np.linalg.norm(exact))


def feeds_for(name: str, options: argparse.Namespace) -> list[Feed]:
    if name in COLOURS:
        return [photograph(each, name) for each in options.photographs]
    return passages(options.text)


def compare_int8(options: argparse.Namespace) -> None:
    print("\nThe same for int8 models, as the mean of the inputs")
    print(f"{'model':16}{'Lanewise':>9}{'engine':>9}")
    for name in ["resnet50_qdq", "resnet50_qdq_u8", *DYNAMIC_INT8]:
        source = name.partition("_")[0]
        exact = open_session(model_path(source), "cpu", 1)
        sessions = [open_session(model_path(name), each, 1) for each in ("auto", "cpu")]
        errors = [
            [relative_error(each.run(None, feed)[0], exact.run(None, feed)[0]) for each in sessions]
            for feed in feeds_for(source, options)
        ]
        print(f"{name:16}" + "".join(f"{mean:9.4f}" for mean in np.mean(errors, 0)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file of English text")
    parser.add_argument("photographs", type=Path, nargs="+")
    options = parser.parse_args()
    print("The norm of the difference over the norm of the f32 output, for the worst input")
    print(f"{'model':10}{'int16':>9}{'bf16':>9}")
    for name in TRAINED_NAMES:
        path = model_path(name)
        exact, int16 = (open_session(path, each, 1, "int16") for each in ("cpu", "auto"))
        errors = []
        for feed in feeds_for(name, options):
            (expected,) = exact.run(None, feed)
            bf16 = open_openvino(path, feed, {"INFERENCE_PRECISION_HINT": "bf16"})
            results = (int16.run(None, feed)[0], bf16(feed))
            errors.append([relative_error(result, expected) for result in results])
        print(f"{name:10}" + "".join(f"{worst:9.1e}" for worst in np.max(errors, 0)), flush=True)
    compare_int8(options)


if __name__ == "__main__":
    main()
