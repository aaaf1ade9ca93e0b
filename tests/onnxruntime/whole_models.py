"""The benchmark's models that run as one part, in their small sizes.

As a script, it compiles one into a folder, with its inputs and outputs, for another CPU to run.
"""

import json
import sys
from pathlib import Path

import onnx
from graphs import compiled

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
import onnx_models

# BERT is MiniLM again, and five times the download.
NAMES = [*onnx_models.TORCH_EXPORTS, *(n for n in onnx_models.VARIANTS if n != "bert_dynamic")]
INT8_NAMES = [name for name in NAMES if name in onnx_models.STATIC_INT8 + onnx_models.DYNAMIC_INT8]


def path_of(name):
    return onnx_models.model_path(name, is_small=not name.startswith(("minilm", "resnet50")))


def feeds_of(name, session):
    if not name.startswith("smollm2"):
        return [onnx_models.make_feed(session, tokens=9)]
    feeds = [onnx_models.decoding_feed(session, *sizes) for sizes in [(700,), (0, 1, 9), (5, 2, 3)]]
    feeds[-1]["attention_mask"][0, :2] = 0
    return feeds


def write(name, folder):
    folder.mkdir()
    session = compiled(path_of(name), folder / "model.onnx")
    feed = feeds_of(name, session)[0]
    (node,) = onnx.load(folder / "model.onnx").graph.node
    arguments = [str(*folder.glob("*.lwp"))]
    for number, each in enumerate(node.input):
        feed[each].tofile(folder / str(number))
        arguments += [str(folder / str(number)), " ".join(map(str, feed[each].shape))]
    (folder / "arguments.json").write_text(json.dumps(arguments))
    outputs = session.run(list(node.output), feed)
    (folder / "expected").write_bytes(b"".join(each.tobytes() for each in outputs))


if __name__ == "__main__":
    for each in NAMES:
        write(each, Path(sys.argv[1], each))
