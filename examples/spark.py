"""Scores a table with an ONNX model on Spark, and checks that the workers give the driver's bits.

usage: python3 spark.py [--rows N] [--master URL] [--environment ARCHIVE]

It needs Java 17, and `pip install 'pyspark[ml,sql]' onnx onnxruntime` beside lanewise.

A cluster's workers need lanewise too. Spark's --py-files cannot carry compiled code, so either
install the wheel in the workers' image, or let Spark unpack an environment that has it:

    python3 -m venv --copies env
    env/bin/pip install --find-links dist 'lanewise[onnxruntime]' pandas pyarrow
    tar -czf env.tar.gz -C env .
    python3 spark.py --master yarn --environment env.tar.gz

The workers must have the same Python at the same path, and the archive's architecture. Their CPUs
may differ: each picks its own tier, and all that have FMA give the same bits.
"""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lanewise.onnxruntime
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import SparkSession
from pyspark.sql.types import FloatType

Array = NDArray[np.float32]
FEATURES = 32
random = np.random.default_rng(0)


def make_model() -> bytes:
    """A perceptron with random weights. For your own model, read its file instead."""
    shapes = {"hidden": (FEATURES, 256), "head": (256, 1)}
    weights = [
        numpy_helper.from_array(random.normal(0, 0.1, shape).astype(np.float32), name)
        for name, shape in shapes.items()
    ]
    nodes = [
        helper.make_node("MatMul", ["features", "hidden"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["units"]),
        helper.make_node("MatMul", ["units", "head"], ["logit"]),
        helper.make_node("Sigmoid", ["logit"], ["score"]),
    ]
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", FEATURES])
    score = helper.make_tensor_value_info("score", TensorProto.FLOAT, ["rows", 1])
    graph = helper.make_graph(nodes, "scorer", [features], [score], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def open_scorer(model: bytes) -> Callable[[NDArray[Any]], Array]:
    # Spark runs a worker on each core, so each takes one thread.
    session = lanewise.onnxruntime.session(model, threads=1)

    def score(features: NDArray[Any]) -> Array:
        (scores,) = session.run(None, {"features": features.astype(np.float32)})
        return np.ravel(scores)

    return score


def start_spark(master: str, environment: Path | None) -> SparkSession:
    builder = SparkSession.builder.master(master).appName("lanewise")
    if environment is None:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        return builder.getOrCreate()
    # Each worker unpacks it into its own folder, under the name after the #.
    os.environ["PYSPARK_PYTHON"] = "./environment/bin/python"
    return builder.config(
        "spark.archives", f"{environment.resolve().as_uri()}#environment"
    ).getOrCreate()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--master", default="local[2]")
    parser.add_argument("--environment", type=Path, help="an archive of the workers' Python")
    options = parser.parse_args()
    if options.rows < 1:
        parser.error("--rows must be at least 1")
    if options.environment and not options.environment.is_file():
        parser.error(f"{options.environment} is not a file")
    if options.environment and options.master.partition("[")[0] == "local":
        parser.error(
            "--environment needs workers of their own, as in --master local-cluster[1,2,1024]"
        )

    model, features = make_model(), random.normal(size=(options.rows, FEATURES)).astype(np.float32)
    with start_spark(options.master, options.environment) as spark:
        table = spark.createDataFrame(
            enumerate(features.tolist()), "id long, features array<float>"
        )
        # A session does not pickle, so each worker opens its own, once, from the model's bytes.
        shared = spark.sparkContext.broadcast(model)
        score = predict_batch_udf(
            lambda: open_scorer(shared.value),
            return_type=FloatType(),
            batch_size=1024,
            input_tensor_shapes=[[FEATURES]],
        )
        scored = table.select("id", score("features").alias("score")).orderBy("id")
        scored.show(5)
        scores = np.array([row.score for row in scored.collect()], np.float32)

    same = int((scores == open_scorer(model)(features)).sum())
    print(f"{same} of {options.rows} scores have the driver's bits.")
    return int(same != options.rows)


if __name__ == "__main__":
    sys.exit(main())
