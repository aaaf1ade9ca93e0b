"""The standard set, which is timed on each CPU."""

import argparse
import itertools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .kept import ROOT, Cpu, slimmed

# Those with f32 kernels of their own that a peer has too.
TIERS = ("sse42", "avx2", "avx512", "neon")
MODELS = {
    "mobilenetv2": "MobileNetV2",
    "mobilenetv3": "MobileNetV3",
    "efficientnet": "EfficientNet-B0",
    "resnet50": "ResNet-50",
    "yolo": "YOLOv8n's layout",
    "unet": "U-Net",
    "vit_s": "ViT-S/16",
    "minilm": "MiniLM-L6",
}
NETWORKS = ("resnet50", "mobilenetv2", "vgg16", "bert", "minilm")
MANY_THREADS = (16, 64)


class Part(NamedTuple):
    program: str  # "onnx", "llama", "peers", or empty for the command alone.
    arguments: list[str]
    quick: list[str]  # In their place, for a trial of a few seconds.
    only_best_tier: bool = False


def _layers(program: str, arguments: str, few: str) -> Part:
    words = arguments.split()
    return Part(program, words, [*words, f"--filter={few}"])


BACKWARD = "resnet50 dcgan --backward --batch=32 --without=OpenBLAS,MKL,xsimd"
PARTS = {
    "models": Part(
        "onnx",
        [*MODELS, "--litert", "--seconds=2"],
        ["mobilenetv2", "mobilenetv3", "efficientnet", "--litert", "--seconds=0.5"],
    ),
    "llama": Part("llama", ["--rounds=9"], ["q4_k", "gpt2-Q4_K_M", "--seconds=0.5"]),
    "conv": _layers("peers", "conv --without=OpenBLAS,MKL,xsimd", "/7x7 (512>512|960>960) "),
    "matmul": _layers("peers", "matmul --without=xsimd", "/(64x64x64|128x10x512)"),
    "dense": _layers("peers", "dense --without=OpenBLAS,MKL,xsimd", "/(9|128)x384x384"),
    "threads": _layers("", "resnet50 --threads=2", "/7x7 512>"),
    "backward": _layers("peers", BACKWARD, "/dcgan/"),
    "backward-threads": _layers("peers", f"{BACKWARD} --threads=2", "/dcgan/")._replace(
        only_best_tier=True
    ),
}
PART_NAMES = [*PARTS, "shares"]


def _host_tiers() -> list[str]:
    _bench("--list", output=subprocess.DEVNULL)  # Builds the command.
    info = subprocess.check_output([ROOT / "build/native/cli/lanewise", "info", "--json"])
    return [tier for tier in TIERS if tier in json.loads(info)["available"]]


def _bench(*arguments: str, output: int | None = None) -> None:
    if subprocess.run([ROOT / "dev", "bench", *arguments], stdout=output, check=False).returncode:
        raise SystemExit(f"./dev bench {' '.join(arguments)} failed")


def model_shares(cpu: Cpu) -> None:
    """From the plans, on the best tier. They follow the CPU's caches."""
    plans = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plans.json")
        for threads, number_format in itertools.product(MANY_THREADS, ("f32", "int8")):
            options = [f"--threads={threads}", f"--format={number_format}", f"--json={path}"]
            _bench(*NETWORKS, "--plan", *options, output=subprocess.DEVNULL)
            for plan in json.loads(path.read_text("utf-8"))["plans"]:
                kept = {key: plan[key] for key in ("suite", "shape", "count", "flops", "busy")}
                plans.append({"of": threads, "format": number_format, **kept})
    cpu.write("shares", {"plans": plans})


def measure(cpu: Cpu, name: str, options: argparse.Namespace) -> None:
    if name == "shares":
        return model_shares(cpu)
    program, arguments, quick, only_best_tier = PARTS[name]
    command = list(quick if options.quick else arguments)
    if program:
        place = getattr(options, program)
        command.append(f"--{program}={place}" if place else f"--{program}")
    if program in ("peers", ""):
        tiers = _host_tiers()[-1:] if only_best_tier else _host_tiers()
        command += [f"--isa={','.join(tiers)}", f"--rounds={options.rounds}"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.json")
        _bench(*command, f"--json={path}")
        run = slimmed(json.loads(path.read_text("utf-8")))
    if options.quick:
        run["context"]["quick"] = "yes"
    return cpu.write(name, run)
