import os

import lanewise.onnxruntime
import onnxruntime
import pytest

# Another build of the plugin, such as one with sanitizers, in place of the wheel's.
if other := os.environ.get("LANEWISE_TEST_PLUGIN"):
    onnxruntime.register_execution_provider_library(lanewise.onnxruntime.PROVIDER, other)


@pytest.fixture(autouse=True)
def plugin():
    try:
        lanewise.onnxruntime.library_path()
    except FileNotFoundError:
        pytest.skip("the wheel was built without ONNX Runtime's headers")
