"""Where the time and the NaNs come from. Both see the calls of every thread."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import _core
from ._arguments import Path, path_bytes


class ProfileEntry(NamedTuple):
    """The totals of the calls that share an operation, name, shape, tier and kernel."""

    operation: str
    name: str
    shape: str
    isa: str
    kernel: str
    calls: int
    seconds: float
    flops: float
    bytes: float

    @property
    def gflops(self) -> float:
        """Billions of floating-point operations a second."""
        return self.flops / max(self.seconds, 1e-9) / 1e9


class Profile:
    """What `profile` records. Read it after the block; str() gives a table."""

    def __init__(self) -> None:
        self._finished: _core.Profile | None = None

    def _recording(self) -> _core.Profile:
        if self._finished is None:
            raise RuntimeError("the profile is still recording; read it after its `with` block")
        return self._finished

    @property
    def entries(self) -> list[ProfileEntry]:
        """The slowest first."""
        return [ProfileEntry(*row) for row in self._recording().entries()]

    def write_trace(self, path: Path) -> None:
        """Writes a Chrome trace, which Perfetto opens."""
        self._recording().write_trace(path_bytes(path))

    def __str__(self) -> str:
        return self._recording().table().rstrip("\n")


@contextmanager
def profile(trace: Path | None = None) -> Iterator[Profile]:
    """Records the calls made within a `with` block, and writes their trace to `trace` if given."""
    if trace is not None:
        # Before the run, so that it cannot end with nowhere to go.
        trace = os.path.abspath(path_bytes(trace))
        if not os.access(os.path.dirname(trace), os.W_OK) or os.path.isdir(trace):
            raise OSError(
                f"cannot write {os.fsdecode(trace)}: it must be a file in a writeable folder"
            )
    result, recording = Profile(), _core.Profile()
    try:
        yield result
    finally:
        recording.stop()
        result._finished = recording
        if trace is not None:
            result.write_trace(trace)


@contextmanager
def check_finite(dump: Path | None = None) -> Iterator[None]:
    """Within a `with` block, a call whose input or output holds NaN or Inf raises NotFiniteError.

    The first such call also writes its tensors as .npy, and its layer, to a new folder in `dump`.
    """
    check = _core.FiniteCheck(b"" if dump is None else path_bytes(dump) or b".")
    try:
        yield
    finally:
        check.stop()
