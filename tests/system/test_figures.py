"""The kept figures, and the docs that ./dev figures makes from them."""

import json
import shutil
import sys
from xml.etree import ElementTree

import pytest
from builds import LANEWISE, ROOT, dev, run

sys.path.append(str(ROOT / "bench"))
from figures.host import cpu_slug  # noqa: E402
from figures.kept import Cpu, slimmed  # noqa: E402

CONTEXT = {"date": "2026-01-02T03:04:05", "lanewise": "1.0", "isa": "avx2", "peer oneDNN": "3"}


def test_the_docs_agree_with_the_kept_figures():
    dev("figures", "--check")


def test_the_kept_files_are_small_and_can_be_compared():
    folders = list(ROOT.glob("bench/results/*"))
    assert folders
    for folder in folders:
        assert sum(path.stat().st_size for path in folder.iterdir()) < 400_000
        for path in folder.iterdir():
            if "benchmarks" in json.loads(path.read_text()):
                assert "1.00x" in run(LANEWISE, "compare", path, path).stdout


def test_slimming_loses_nothing_that_compare_reads(tmp_path):
    whole = tmp_path / "whole.json"
    run(LANEWISE, "bench", "--dense", "2x3x4", "--rounds", "3", "--json", whole)
    Cpu(tmp_path).write("slim", slimmed(json.loads(whole.read_text())))
    slim = tmp_path / "slim.json"
    assert slim.stat().st_size < whole.stat().st_size / 3
    tables = [run(LANEWISE, "compare", whole, each).stdout.split() for each in (whole, slim)]
    for before, after in zip(*tables, strict=True):
        # Rounding may move a last digit.
        assert before == after or abs(float(before.rstrip("%")) - float(after.rstrip("%"))) < 0.11


def test_cpus_with_one_brand_get_folders_of_their_own():
    xeon = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: {}\n"
    xeon += "model name\t: Xeon\nstepping\t: {}\n\n"
    assert cpu_slug(xeon.format(85, 4) * 2) == "intel-6-85-4"
    assert cpu_slug(xeon.format(106, 6)) == "intel-6-106-6"
    core = "CPU implementer\t: 0x41\nCPU part\t: {}\n\n"
    assert cpu_slug(core.format("0xd05") * 2 + core.format("0xd0b")) == "arm-0x41-0xd05-0xd0b"


@pytest.fixture
def figures(tmp_path):
    """Runs the script in a tree of its own, which has no figures yet."""
    if not (ROOT / "build/figures").exists():
        dev("figures", "--help")
    shutil.copytree(ROOT / "bench/figures", tmp_path / "bench/figures")
    (tmp_path / "docs").mkdir()
    for page in ("README.md", "docs/benchmarks.md"):
        shutil.copy(ROOT / page, tmp_path / page)
    command = [ROOT / "build/figures/bin/python", "-m", "figures"]
    return lambda *words, **options: run(*command, *words, cwd=tmp_path / "bench", **options)


def keep(tree, slug, name, **parts):
    cpu = Cpu(tree / "bench/results" / slug)
    cpu.write("cpu", {"name": name})
    for part, entries in parts.items():
        cpu.write(
            part, {"context": CONTEXT, "models" if part == "models" else "benchmarks": entries}
        )


def layer(name, ratio, **more):
    usual = {"aggregate_name": "median", "label": "tile", "real_time": 1, "count": 1}
    return usual | {"run_name": f"{name}/iterations:1", "versus oneDNN": ratio} | more


def model(threads, doubts=(), **ratios):
    peers = {peer.replace("_", " "): {"ratio": ratio} for peer, ratio in ratios.items()}
    return {
        "model": "mobilenetv2",
        "tokens": 0,
        "threads": threads,
        "ms": 8,
        "peers": peers,
        "doubts": doubts,
    }


def test_the_tables_sum_up_each_cpu(tmp_path, figures):
    keep(
        tmp_path,
        "a",
        "A",
        conv=[
            layer("conv/net/1>2/avx2", 4, label="winograd-4x4"),
            layer("conv/net/3>4/avx2", 2, count=2, real_time=3),
            layer("conv/net/5>6/avx2", 0.5, real_time=4, untrusted=1),
        ],
        matmul=[layer("matmul/s/1x2x3/sse42", 2, **{"versus MKL": 0.9})],
        dense=[layer("dense/s/76x1x1/avx2", 0.96), layer("dense/s/77x1x1/avx2", 1.5)],
        threads=[layer("conv/resnet50/1>2/avx2", 1, speedup=1.5, peak_speedup=2)],
        models=[model(1, ONNX_Runtime=1.5, LiteRT=1.25), model(2, ["busy"], ONNX_Runtime=1.75)],
    )
    keep(
        tmp_path,
        "b",
        "B",
        conv=[layer("conv/net/3>4/avx512", 3)],
        models=[model(1, ONNX_Runtime=2)],
    )
    figures()
    page = (tmp_path / "docs/benchmarks.md").read_text()
    for line in [
        "| A | Those that take Winograd | 1 | 4.00x, 4.00x |  |",
        "| A | The others | 2 | 1.00x, 0.50x †1 |  |",
        "| A | net, by total time | 3 | 1.64x †1 |  |",
        "| B | The others | 1 |  | 3.00x, 3.00x |",
        "| A | Matmul, against the fastest peer on each | 1 | 0.90x, 0.90x |  |",
        "| A | Dense, against oneDNN | 2 |  | 1.20x, 0.96x |",
        "| A | Dense of 77 rows or more | 1 |  | 1.50x, 1.50x |",
        "|---|\n| A | matmul | s | 1x2x3 | 0.90x |  |\n| A | conv",
        "|\n| A | conv | net | 5>6 |  | 0.50x † |\n\n† The",
        "| A | resnet50 | 1 | 75%, 75% |",
        "| MobileNetV2 | ONNX Runtime | 1.50x, 1.75x † (8.0 ms) | 2.00x (8.0 ms) |",
        "| MobileNetV2 | XNNPACK in LiteRT | 1.25x (8.0 ms) |  |",
    ]:
        assert line in page


def test_names_stay_text_and_a_change_is_noticed(tmp_path, figures):
    name = "<b>|$x$ & y"
    keep(tmp_path, "a", name, models=[model(1, ["busy"], ONNX_Runtime=1.5)])
    figures()
    texts = list(ElementTree.parse(tmp_path / "docs/models.svg").getroot().itertext())
    assert name in texts and "1.50x †" in texts
    assert r"\<b>\|\$x\$ \& y" in (tmp_path / "README.md").read_text()
    figures("--check")
    keep(tmp_path, "a", name, models=[model(1, ONNX_Runtime=1.6)])
    assert "README.md, docs/benchmarks.md, docs/models.svg" in figures("--check", status=1).stderr


def test_a_lost_marker_loses_no_prose(tmp_path, figures):
    text = "<!-- figures: models -->\nProse.\n<!-- figures: losses -->\n<!-- end -->\n"
    (tmp_path / "README.md").write_text(text)
    assert "no <!-- end --> after the table models" in figures(status=1).stderr
    assert (tmp_path / "README.md").read_text() == text


def test_measuring_replaces_one_part_of_one_cpu(tmp_path, figures):
    keep(tmp_path, "other", "Other", threads=[layer("conv/s/1/avx2", 1, speedup=1, peak_speedup=2)])
    keep(tmp_path, cpu_slug(), "Ours", conv=[layer("conv/net/1/avx2", 7)])
    # All is built already.
    (tmp_path / "build").symlink_to(ROOT / "build")
    (tmp_path / "dev").write_text(f'#!/bin/sh\nexec {LANEWISE} "$@"\n')
    (tmp_path / "dev").chmod(0o755)
    figures("--measure", "--quick", "threads")
    page = (tmp_path / "docs/benchmarks.md").read_text()
    for text in ["| Other | resnet50 | 1 |", "| Ours | resnet50 | 2 |", "7.00x", "a quick trial"]:
        assert text in page
