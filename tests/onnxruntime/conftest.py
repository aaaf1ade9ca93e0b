import lanewise.onnxruntime
import pytest


@pytest.fixture(autouse=True)
def plugin():
    try:
        lanewise.onnxruntime.library_path()
    except FileNotFoundError:
        pytest.skip("the wheel was built without ONNX Runtime's headers")
