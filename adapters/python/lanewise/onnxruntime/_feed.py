"""Inputs for a model that is being tried: the user's own, or else made up."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

# For a dynamic axis, by a word in its name. Any other is 1 if it comes first, and otherwise 64.
_USUAL_SIZES = {"batch": 1, "past": 64, "seq": 64, "token": 64, "height": 224, "width": 224}


def read_sizes(settings: Sequence[str]) -> dict[str, list[int]]:
    sizes = {}
    for setting in settings:
        name, _, numbers = setting.rpartition("=")
        parts = re.split(r"\s*[xX\u00d7,]\s*", numbers.strip().strip("[]()").strip())
        if not name.strip() or not all(part.isascii() and part.isdigit() for part in parts):
            raise ValueError(f"--size is {setting}; it must be like tokens=128 or image=1x3x64x64")
        sizes[name.strip()] = [int(part) for part in parts]
    return sizes


def read_arrays(path: Path) -> Feed:
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a whole .npz file, such as numpy.savez writes")
    try:
        with np.load(path) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None


def _dtype_of(each: Any) -> np.dtype[Any]:
    name = re.fullmatch(r"tensor\((u?int\d+|bool|float|float16|double)\)", each.type)
    if name is None:
        raise ValueError(f"the input {each.name} is a {each.type}, which cannot be made up")
    return np.dtype({"float": "float32"}.get(name[1], name[1]))


def _converted(each: Any, array: NDArray[Any]) -> NDArray[Any]:
    """NumPy saves float64 and int64 unless it is told otherwise."""
    if each.type == "tensor(string)":
        return array
    dtype = _dtype_of(each)
    result = array.astype(dtype) if array.dtype.kind in "biuf" else None
    if result is None or (dtype.kind != "f" and not np.array_equal(result, array)):
        raise ValueError(f"--inputs has {each.name} as {array.dtype}, which does not fit {dtype}")
    return result


def _size_of(axis: Any, index: int, named: dict[str, int]) -> int:
    if isinstance(axis, int):
        return axis
    name = axis or ""
    if name in named:
        return named[name]
    if "+" in name:
        return sum(
            int(term) if term.isdigit() else _size_of(term, index, named)
            for term in map(str.strip, name.split("+"))
        )
    name = {"h": "height", "w": "width"}.get(name.lower(), name)
    usual = (size for word, size in _USUAL_SIZES.items() if word in name.lower())
    return next(usual, 1 if index == 0 else 64)


def _made_up(each: Any, shape: list[int], random: np.random.Generator) -> NDArray[Any]:
    dtype = _dtype_of(each)
    if "mask" in each.name.lower():
        return np.ones(shape, dtype)
    if dtype.kind == "f":
        return np.asarray(random.standard_normal(shape, np.float32), dtype)
    if "position" in each.name.lower() and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape).astype(dtype)
    # Low enough for any vocabulary. Other integers may be indices into a table of one row.
    is_varied = dtype == np.uint8 or re.search("input_ids|tokens", each.name) is not None
    return np.asarray(random.integers(0, 100 if is_varied else 1, shape), dtype)


def make_feed(inputs: Sequence[Any], sizes: dict[str, list[int]], given: Feed) -> Feed:
    """`inputs` are a session's. A size that one input has holds for each axis of that name."""
    by_name = {each.name: each for each in inputs}
    if unknown := sorted(given.keys() - by_name):
        raise ValueError(f"--inputs has {unknown[0]}; the inputs are {', '.join(by_name)}")
    axes = [axis for each in inputs for axis in each.shape if isinstance(axis, str)]
    axes += [term.strip() for axis in axes for term in axis.split("+")]
    for name, numbers in sizes.items():
        if name not in by_name and (name not in axes or len(numbers) != 1):
            raise ValueError(
                f"--size has {name}; give one size for any of the axes "
                f"[{', '.join(dict.fromkeys(axes))}], or a shape for any of [{', '.join(by_name)}]"
            )
    shapes = {name: numbers for name, numbers in sizes.items() if name in by_name}
    shapes |= {name: list(array.shape) for name, array in given.items()}
    named = {name: numbers[0] for name, numbers in sizes.items() if name not in by_name}
    for name, shape in shapes.items():
        pairs = zip(by_name[name].shape, shape, strict=False)
        named = {axis: size for axis, size in pairs if isinstance(axis, str)} | named

    def shape_of(each: Any) -> list[int]:
        usual = [_size_of(axis, index, named) for index, axis in enumerate(each.shape)]
        return shapes.get(each.name, usual)

    # A decoder's mask covers its cache and its fresh tokens.
    cache = next((each for each in inputs if "past" in each.name and len(each.shape) == 4), None)
    if cache is not None and {"input_ids", "attention_mask"} <= by_name.keys():
        tokens, total = by_name["input_ids"].shape[-1], by_name["attention_mask"].shape[-1]
        named.setdefault(tokens, 1)
        named.setdefault(total, shape_of(cache)[2] + shape_of(by_name["input_ids"])[-1])
    random = np.random.default_rng(0)
    return {
        name: _converted(each, given[name])
        if name in given
        else _made_up(each, shape_of(each), random)
        for name, each in by_name.items()
    }
