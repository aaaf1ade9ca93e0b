"""The files of bench/results: a folder for each CPU, and in it the JSON of each part."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "bench/results"
# Of Google Benchmark's fields, those that no report reads.
UNREAD = {"name", "family_index", "per_family_instance_index", "run_type", "threads"}
UNREAD |= {"iterations", "aggregate_unit"}
UNREAD_CONTEXT = {"host_name", "executable", "library_build_type"}

Json = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One shape on one tier, from `lanewise bench`."""

    operation: str
    suite: str
    shape: str
    tier: str
    entry: Json

    @property
    def is_untrusted(self) -> bool:
        return "untrusted" in self.entry

    @property
    def versus(self) -> dict[str, float]:
        """Each peer's time over ours."""
        return {key[7:]: value for key, value in self.entry.items() if key.startswith("versus ")}


@dataclass(frozen=True)
class Cpu:
    folder: Path

    @property
    def name(self) -> str:
        return str(self.read("cpu").get("name", self.folder.name))

    def parts(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json") if path.stem != "cpu")

    def read(self, part: str) -> Json:
        """Empty if this CPU has no such file."""
        path = self.folder / f"{part}.json"
        try:
            return dict(json.loads(path.read_text("utf-8"))) if path.exists() else {}
        except ValueError as error:
            raise SystemExit(f"{path} is not JSON: {error}") from None

    def write(self, part: str, run: Json) -> None:
        """With a line for each entry of a list, so that the file stays short."""

        def text_of(value: Any) -> str:
            if isinstance(value, list):
                return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
            return json.dumps(value)

        self.folder.mkdir(parents=True, exist_ok=True)
        fields = ",\n".join(f"{json.dumps(key)}: {text_of(value)}" for key, value in run.items())
        (self.folder / f"{part}.json").write_text(f"{{\n{fields}\n}}\n")

    def rows(self, part: str) -> list[Row]:
        rows = []
        for entry in self.read(part).get("benchmarks", []):
            if entry["aggregate_name"] == "median":
                operation, *suite, shape, tier = (
                    entry["run_name"].split("/iterations:")[0].split("/")
                )
                rows.append(Row(operation, "/".join(suite), shape, tier, entry))
        return rows


def kept_cpus() -> list[Cpu]:
    return [Cpu(folder) for folder in sorted(RESULTS.glob("*/")) if folder.is_dir()]


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


def slimmed(run: Json) -> Json:
    """Without what nothing reads. `lanewise compare` still takes it."""

    def without(unread: set[str], fields: Json) -> Json:
        return {key: value for key, value in fields.items() if key not in unread}

    run = run | {"context": without(UNREAD_CONTEXT, run["context"])}
    if "benchmarks" in run:
        entries = []
        for entry in run["benchmarks"]:
            if entry["aggregate_name"] == "median":
                entries.append(without(UNREAD, entry))
            elif entry["aggregate_name"] == "spread":
                entries.append({key: entry[key] for key in ("aggregate_name", "real_time")})
        run["benchmarks"] = entries
    return dict(_rounded(run))
