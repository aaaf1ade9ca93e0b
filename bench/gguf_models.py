"""Published language models as GGUF files, in any mix that llama-quantize makes."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It gives NumPy bfloat16.
import numpy as np
from downloads import cached, download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Weights = Iterator[tuple[str, NDArray[np.float32]]]

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
EXPERTS = 3


def _read(repository: str) -> Weights:
    for name, values in load_file(download(repository, "model.safetensors")).items():
        yield name, values.astype(np.float32)


def _describe(writer: gguf.GGUFWriter, layers: int, width: int, inner: int, heads: int) -> None:
    writer.add_block_count(layers)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(heads)


def _add_tokenizer(
    writer: gguf.GGUFWriter, repository: str, rule: str, start: str, end: str
) -> None:
    tokenizer: dict[str, Any] = json.loads(download(repository, "tokenizer.json").read_bytes())
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(rule)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(numbers[start])
    writer.add_eos_token_id(numbers[end])


def _gpt2(writer: gguf.GGUFWriter) -> Weights:
    _describe(writer, layers=12, width=768, inner=3072, heads=12)
    writer.add_context_length(1024)
    writer.add_layer_norm_eps(1e-5)
    _add_tokenizer(writer, GPT2, "gpt-2", "<|endoftext|>", "<|endoftext|>")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, 12)
    for name, values in _read(GPT2):
        # The causal masks have no name, and the layers' matrices are stored by inputs.
        if known := names.get_name(name, (".weight", ".bias")):
            yield known, values.T if name.startswith("h.") else values


def _smollm2(writer: gguf.GGUFWriter) -> Weights:
    _describe(writer, layers=30, width=576, inner=1536, heads=9)
    writer.add_head_count_kv(3)
    writer.add_context_length(8192)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(100000)
    _add_tokenizer(writer, SMOLLM2, "smollm", "<|im_start|>", "<|im_end|>")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 30)
    for name, values in _read(SMOLLM2):
        # ggml rotates neighbours, where the model rotates the two halves of a head of 64.
        is_rotated = re.search(r"[qk]_proj", name)
        ordered = values.reshape(-1, 2, 32, 576).swapaxes(1, 2) if is_rotated else values
        yield str(names.get_name(name, (".weight",))), ordered.reshape(values.shape)


def _smollm2_experts(writer: gguf.GGUFWriter) -> Weights:
    """Each expert is the model's own block with its units in another order, so it reads as well."""
    writer.add_expert_count(EXPERTS)
    writer.add_expert_used_count(2)
    random = np.random.default_rng(0)
    orders = [random.permutation(1536) for _ in range(EXPERTS)]
    for name, values in _smollm2(writer):
        if not (found := re.fullmatch(r"(.*\.ffn_)(gate|up|down)\.weight", name)):
            yield name, values
            continue
        prefix, part = found.groups()
        experts = [values.take(order, axis=int(part == "down")) for order in orders]
        yield f"{prefix}{part}_exps.weight", np.stack(experts)
        if part == "gate":
            yield f"{prefix}gate_inp.weight", random.standard_normal((EXPERTS, 576), np.float32)


MODELS = {"gpt2": ("gpt2", _gpt2), "smollm2": ("llama", _smollm2)}
MODELS["smollm2_experts"] = ("llama", _smollm2_experts)


def _write_f16(model: str, path: Path) -> None:
    architecture, weights = MODELS[model]
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for name, values in weights(writer):
        stays_f32 = values.ndim == 1 or "position_embd" in name or "gate_inp" in name
        writer.add_tensor(name, np.ascontiguousarray(values, "f4" if stays_f32 else "f2"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_path(model: str, mix: str, programs: Path) -> Path:
    """`mix` is such as Q4_K_M, and `programs` is the folder with llama-quantize."""

    def quantize(path: Path) -> None:
        command = [programs / "llama-quantize", gguf_path(model, "F16", programs), path, mix]
        subprocess.run(list(map(str, command)), capture_output=True, check=True)

    name = f"{model}-{mix}.gguf"
    return cached(name, (lambda path: _write_f16(model, path)) if mix == "F16" else quantize)
