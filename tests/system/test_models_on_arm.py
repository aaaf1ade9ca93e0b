"""Whole models, compiled on this host, give its bits on emulated NEON."""

import json
import subprocess

from builds import AARCH64, ROOT, full, on_arm, run, wheel_python


@full
def test_a_compiled_model_gives_the_same_bits_on_arm(tmp_path):
    run(wheel_python(), ROOT / "tests/onnxruntime/whole_models.py", tmp_path, timeout=3000)
    folders = sorted(tmp_path.iterdir())
    assert len(folders) >= 10
    for folder in folders:
        arguments = json.loads((folder / "arguments.json").read_text())
        for cpu in ("cortex-a53", "max"):
            output = subprocess.check_output(
                [*on_arm(cpu), AARCH64 / "tests/part_runner", *arguments]
            )
            is_same = output == (folder / "expected").read_bytes()
            assert output and is_same, (folder.name, cpu)
