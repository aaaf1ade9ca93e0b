"""Runs unmodified ONNX models on Lanewise, inside ONNX Runtime 1.24 or later.

>>> outputs = lanewise.onnxruntime.session("model.onnx").run(None, inputs)
"""

import os
import re
import sys
import tempfile
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

__all__ = [
    "PROVIDER",
    "Placement",
    "get_ep_name",
    "get_ep_names",
    "get_library_path",
    "library_path",
    "register",
    "report",
    "session",
]

PROVIDER = "LanewiseExecutionProvider"

_PLUGINS = {
    "linux": "liblanewise_onnxruntime.so",
    "darwin": "liblanewise_onnxruntime.dylib",
    "win32": "lanewise_onnxruntime.dll",
}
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
    path = Path(__file__).parent.with_name(_PLUGINS.get(sys.platform, _PLUGINS["linux"]))
    if not path.is_file():
        raise FileNotFoundError(
            "this lanewise has no ONNX Runtime plugin, since ONNX Runtime's headers (1.24 or later)"
            " were not installed when it was built, and could not be fetched. Install a wheel, or"
            " build again with micromamba on the PATH or with"
            " --config-settings=setup-args=-Donnxruntime_include=FOLDER_OF_THE_HEADERS"
        )
    return str(path)


def get_library_path() -> str:
    """This and the next two are the names that tools look for in a plugin's package."""
    return library_path()


def get_ep_name() -> str:
    return PROVIDER


def get_ep_names() -> list[str]:
    return [PROVIDER]


def _devices(provider: str) -> list[Any]:
    return [each for each in onnxruntime.get_ep_devices() if each.ep_name == provider]


def register() -> str:
    """Loads the plugin, once, and returns its name, for wrappers that take `providers=[...]`.

    ONNX Runtime takes a plugin by name from 1.25.1 on.
    """
    if tuple(int(part) for part in onnxruntime.__version__.split(".")[:2]) < (1, 24):
        raise RuntimeError(f"onnxruntime is {onnxruntime.__version__}; the plugin needs 1.24")
    with _registering:
        if not _devices(PROVIDER):
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())
    return PROVIDER


def _entry(options: Any, key: str) -> str:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:  # It is not set.
        return ""


def _placement(line: bytes) -> Placement:
    node, operator, place, reason = (
        re.sub(r"\\x(..)", lambda code: chr(int(code[1], 16)), field.decode(errors="replace"))
        for field in line.split(b"\t")
    )
    return Placement(node, operator, place == "taken", reason)


def _names(exclude: str | Sequence[str]) -> list[str]:
    """A string is a list between commas, as the provider's option is."""
    if isinstance(exclude, str):
        return [name.strip() for name in exclude.split(",") if name.strip()]
    return list(exclude)


def _open(
    model: str | bytes | os.PathLike[str],
    options: Any,
    settings: dict[str, str],
    exclude: Sequence[str],
) -> tuple[onnxruntime.InferenceSession, list[Placement]]:
    if _entry(options, "lanewise.is_used"):
        raise ValueError("options has already opened a session; make a SessionOptions for each")
    options.add_session_config_entry("lanewise.is_used", "1")
    # That pass rounds a QDQ layer's float bias to int32, which wraps where a scale is tiny.
    if not _entry(options, "optimization.disable_specified_optimizers"):
        options.add_session_config_entry(
            "optimization.disable_specified_optimizers", "WeightBiasQuantization"
        )
    if options.intra_op_num_threads > 0:
        settings["threads"] = str(options.intra_op_num_threads)
    if exclude:
        settings["exclude"] = ",".join(
            re.sub(r"(?a)[,\\\s]", lambda sign: f"\\x{ord(sign[0]):02x}", name) for name in exclude
        )
    register()
    # Unless the CPU is named, and just once, ONNX Runtime warns of the nodes that fall to it.
    may_fall = _entry(options, "session.disable_cpu_ep_fallback") != "1"
    names_cpu = not options.has_providers() and may_fall
    with tempfile.TemporaryDirectory() as folder:
        path = Path(_entry(options, f"ep.{PROVIDER.lower()}.report") or Path(folder, "report.tsv"))
        options.add_provider_for_devices(_devices(PROVIDER), settings | {"report": str(path)})
        if names_cpu:
            options.add_provider_for_devices(_devices("CPUExecutionProvider")[:1], {})
        # Otherwise an error would start the session again without the plugin.
        opened = onnxruntime.InferenceSession(model, options, enable_fallback=False)
        lines = path.read_bytes().splitlines() if path.is_file() else []
    return opened, [_placement(line) for line in lines]


def _warn(placements: list[Placement], exclude: Sequence[str]) -> None:
    known = {
        name
        for each in placements
        for name in (each.node, each.operator, each.operator.rpartition(".")[2])
    }
    if unknown := [name for name in exclude if name not in known]:
        message = f"exclude has {unknown[0]!r}, which is no node or operator of this model"
        warnings.warn(message, stacklevel=3)
    if placements and not any(each.is_taken for each in placements):
        first = placements[0]
        message = (
            f"Lanewise took none of this model's nodes. The first, {first.node!r}, is left since "
            f"{first.reason!r}. lanewise.onnxruntime.report lists them all"
        )
        warnings.warn(message, stacklevel=3)


def session(
    model: str | bytes | os.PathLike[str],
    *,
    threads: int | None = None,
    isa: str | None = None,
    algorithm: str = "auto",
    precision: str = "f32",
    exclude: str | Sequence[str] = (),
    options: onnxruntime.SessionOptions | None = None,
) -> onnxruntime.InferenceSession:
    """Opens a model, from a path or bytes. What Lanewise cannot run stays on the CPU provider.

    `threads` sizes ONNX Runtime's pool, which both use. `algorithm` is "auto", or "direct" to keep
    convolutions from Winograd's. `precision` is "f32", or "int16" for the faster products of 16-bit
    fixed point. `exclude` names operators or nodes to leave. `options` gains the provider, so it
    serves one session only. It warns if Lanewise takes nothing.
    """
    options = options or onnxruntime.SessionOptions()
    if threads is not None:
        if threads < 1:
            raise ValueError(f"threads is {threads}; it must be at least 1, or None")
        options.intra_op_num_threads = threads
    settings = {"algorithm": algorithm, "precision": precision}
    settings |= {"isa": isa} if isa else {}
    opened, placements = _open(model, options, settings, _names(exclude))
    _warn(placements, _names(exclude))
    return opened


def report(
    model: str | bytes | os.PathLike[str],
    *,
    exclude: str | Sequence[str] = (),
    options: onnxruntime.SessionOptions | None = None,
) -> list[Placement]:
    """Opens a model, and tells where each node runs, after ONNX Runtime's basic rewrites.

    `options` serves this call only. A provider that it already has comes before Lanewise.
    """
    return _open(model, options or onnxruntime.SessionOptions(), {}, _names(exclude))[1]
