import os

import lanewise.onnxruntime
import onnxruntime

# Another build of the plugin, such as one with sanitizers, in place of the wheel's.
if other := os.environ.get("LANEWISE_TEST_PLUGIN"):
    onnxruntime.register_execution_provider_library(lanewise.onnxruntime.PROVIDER, other)

# Raises if the wheel has no plugin, since nothing here would then be tested.
lanewise.onnxruntime.library_path()
