"""Runs unmodified ONNX models on Lanewise, inside ONNX Runtime 1.24 or later.

>>> outputs = lanewise.onnxruntime.session("model.onnx").run(None, inputs)
"""

import os
import re
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

__all__ = ["PROVIDER", "Placement", "library_path", "report", "session"]

PROVIDER = "LanewiseExecutionProvider"

_registering = threading.Lock()


@dataclass(frozen=True)
class Placement:
    """Where one node runs. `reason` says why it was left to ONNX Runtime, if it was."""

    node: str
    operator: str
    is_taken: bool
    reason: str


def library_path() -> str:
    """The plugin, for `onnxruntime.register_execution_provider_library`."""
    path = Path(__file__).with_name("liblanewise_onnxruntime.so")
    if not path.is_file():
        raise FileNotFoundError(
            "this build of lanewise has no ONNX Runtime plugin; install it again with "
            "--config-settings=setup-args=-Donnxruntime_include=FOLDER_OF_ITS_HEADERS"
        )
    return str(path)


def _devices(provider: str) -> list[Any]:
    return [each for each in onnxruntime.get_ep_devices() if each.ep_name == provider]


def _register() -> None:
    if tuple(int(part) for part in onnxruntime.__version__.split(".")[:2]) < (1, 24):
        raise RuntimeError(f"onnxruntime is {onnxruntime.__version__}; the plugin needs 1.24")
    with _registering:
        if not _devices(PROVIDER):
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())


def _may_fall_to_cpu(options: Any) -> bool:
    try:
        return bool(options.get_session_config_entry("session.disable_cpu_ep_fallback") != "1")
    except RuntimeError:  # It is not set.
        return True


def _open(
    model: str | bytes | os.PathLike[str], options: Any, settings: dict[str, str]
) -> onnxruntime.InferenceSession:
    if options.intra_op_num_threads > 0:
        settings["threads"] = str(options.intra_op_num_threads)
    _register()
    # Unless the CPU is named, and just once, ONNX Runtime warns of the nodes that fall to it.
    names_cpu = not options.has_providers() and _may_fall_to_cpu(options)
    options.add_provider_for_devices(_devices(PROVIDER), settings)
    if names_cpu:
        options.add_provider_for_devices(_devices("CPUExecutionProvider")[:1], {})
    # Otherwise an error would start the session again without the plugin.
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def session(
    model: str | bytes | os.PathLike[str],
    *,
    threads: int | None = None,
    isa: str | None = None,
    algorithm: str = "auto",
    precision: str = "f32",
    options: onnxruntime.SessionOptions | None = None,
) -> onnxruntime.InferenceSession:
    """Opens a model, from a path or bytes. What Lanewise cannot run stays on the CPU provider.

    `threads` sizes ONNX Runtime's pool, which both use. `algorithm` is "auto", or "direct" to keep
    convolutions from Winograd's. `precision` is "f32", or "int16" for the faster products of 16-bit
    fixed point. `options` gains the provider, so it serves one session only.
    """
    options = options or onnxruntime.SessionOptions()
    if threads is not None:
        if threads < 1:
            raise ValueError(f"threads is {threads}; it must be at least 1, or None")
        options.intra_op_num_threads = threads
    settings = {"algorithm": algorithm, "precision": precision}
    return _open(model, options, settings | ({"isa": isa} if isa else {}))


def _placement(line: bytes) -> Placement:
    node, operator, place, reason = (
        re.sub(r"\\x(..)", lambda code: chr(int(code[1], 16)), field.decode(errors="replace"))
        for field in line.split(b"\t")
    )
    return Placement(node, operator, place == "taken", reason)


def report(
    model: str | bytes | os.PathLike[str], *, options: onnxruntime.SessionOptions | None = None
) -> list[Placement]:
    """Opens a model, and tells where each node runs, after ONNX Runtime's basic rewrites.

    `options` serves this call only. A provider that it already has comes before Lanewise.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.tsv")
        _open(model, options or onnxruntime.SessionOptions(), {"report": str(path)})
        return [_placement(line) for line in path.read_bytes().splitlines()]
