"""The plugin in hosts other than a plain Python program: one in C, and Spark."""

import json
import shutil

from builds import ENGINE_HEADERS, ROOT, full, run, wheel_python
from test_install import STRICT_C

PREPARE = """
import json, sys, lanewise.onnxruntime, numpy as np, onnxruntime
from graphs import Graph, floats
g = Graph(x=["n", 8, 9, 9])
y = g.Conv(g.Relu(g.Conv("x", floats(16, 8, 3, 3))), floats(5, 16, 1, 1))
model = g.model(g.Softmax(y, axis=1))
open(sys.argv[1], "wb").write(model)
(y,) = lanewise.onnxruntime.session(model).run(None, {"x": np.ones((1, 8, 9, 9), "f")})
print(json.dumps([lanewise.onnxruntime.library_path(), [f"{x:.9g}" for x in y.flat]]))
"""


def test_from_a_c_program(tmp_path):
    model, python = tmp_path / "model.onnx", wheel_python()
    output = run(python, "-c", PREPARE, model, cwd=ROOT / "tests/onnxruntime").stdout
    plugin, expected = json.loads(output)
    engine = next(python.parents[1].glob("lib/*/site-packages/onnxruntime/capi/libonnxruntime.so*"))
    (tmp_path / "libonnxruntime.so.1").symlink_to(engine)
    flags = [f"-isystem{ENGINE_HEADERS}", engine, f"-Wl,-rpath,{tmp_path}"]
    run("cc", *STRICT_C, ROOT / "examples/onnx_plugin.c", *flags, "-o", tmp_path / "example")
    result = run(tmp_path / "example", plugin, model, env={"LANEWISE_VERBOSE": "1"})
    assert result.stdout.split() == expected and "lanewise: conv" in result.stderr
    assert "absent.so" in run(tmp_path / "example", tmp_path / "absent.so", model, status=1).stderr


@full
def test_spark_sends_its_workers_the_wheel_and_gets_the_drivers_bits(tmp_path):
    wheel_python()
    (wheel,) = (ROOT / "build/local-wheel").glob("*.whl")

    def environment(folder, *packages):
        run("/usr/bin/python3", "-m", "venv", "--copies", folder)
        run(folder / "bin/pip", "install", "--quiet", "onnxruntime", "pandas", "pyarrow", *packages)
        run(folder / "bin/pip", "install", "--quiet", "--force-reinstall", "--no-deps", wheel)
        return folder

    driver = environment(ROOT / "build/spark", "pyspark[ml,sql]==4.*", "onnx")
    archive = tmp_path / "env.tar.gz"
    run("tar", "-czf", archive, "-C", environment(tmp_path / "env"), ".")
    shutil.rmtree(tmp_path / "env")
    example = [driver / "bin/python", ROOT / "examples/spark.py", "--rows", 3000]
    for options in ([], ["--environment", archive, "--master", "local-cluster[1,2,1024]"]):
        output = run(*example, *options, cwd=tmp_path, env={"SPARK_LOCAL_IP": "127.0.0.1"}).stdout
        assert "3000 of 3000 scores have the driver's bits" in output
