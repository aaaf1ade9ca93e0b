"""Models' files, which are fetched or made once and then kept in build/models."""

import os
import shutil
import urllib.request
from collections.abc import Callable
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "build/models"


def cached(name: str, write: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        # The exporters go by the suffix, and several processes may want one model.
        partial = path.with_stem(f"{path.stem}.{os.getpid()}")
        write(partial)
        partial.replace(path)
    return path


def download(repository: str, file: str) -> Path:
    def fetch(path: Path) -> None:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        address = f"{hub}/{repository}/resolve/main/{file}"
        with urllib.request.urlopen(address, timeout=300) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
            if source.length:
                raise OSError(f"{address} ended early")

    return cached(f"{Path(repository).name}{Path(file).suffix}", fetch)
