project('onnxruntime')

# Only the headers are used, which are the same in every system's archive.
root = meson.current_source_dir()
