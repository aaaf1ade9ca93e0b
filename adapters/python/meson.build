python = import('python').find_installation(pure: false)
folders = run_command(
  python, '-c', 'import nanobind, numpy; print(nanobind.include_dir()); print(numpy.get_include())',
  check: true,
).stdout().strip().split('\n')
nanobind_root = fs.parent(folders[0])
binding_headers = declare_dependency(
  compile_args: [
    '-isystem' + folders[0], '-isystem' + nanobind_root / 'ext/robin_map/include',
    # Not -isystem: Debian keeps an older NumPy's headers among Python's, and these must come first.
    '-I' + folders[1],
    '-DNB_COMPACT_ASSERTIONS', '-fno-strict-aliasing', '-ffunction-sections', exact_args,
  ],
  dependencies: python.dependency(include_type: 'system'),
)
nanobind = static_library(
  'nanobind', nanobind_root / 'src/nb_combined.cpp',
  dependencies: binding_headers,
  gnu_symbol_visibility: 'hidden',
  override_options: ['warning_level=0', 'optimization=2'],
)

# The library is linked in, and hidden, so that it cannot meet another copy in the process.
python.extension_module(
  '_core', 'arrays.cpp', 'diagnostics.cpp', 'elementwise.cpp',
  'layer.cpp', 'matmul.cpp', 'module.cpp', 'tensors.cpp',
  include_directories: [public_include, root_include],
  link_with: [nanobind, lanewise_static],
  link_args: ['-Wl,--exclude-libs,ALL', '-Wl,--gc-sections'],
  dependencies: [binding_headers, threads],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
  subdir: 'lanewise',
  install: true,
  install_tag: 'python-runtime',
)
python.install_sources(
  'lanewise/__init__.py', 'lanewise/_arguments.py', 'lanewise/_axes.py', 'lanewise/_chain.py',
  'lanewise/_core.pyi', 'lanewise/_diagnostics.py', 'lanewise/_elementwise.py', 'lanewise/_formula.py', 'lanewise/_layers.py',
  'lanewise/_tensors.py', 'lanewise/_weights.py', 'lanewise/py.typed',
  subdir: 'lanewise',
)
python.install_sources(
  'lanewise/onnxruntime/__init__.py', 'lanewise/onnxruntime/__main__.py', 'lanewise/onnxruntime/_feed.py',
  'lanewise/onnxruntime/_trial.py',
  subdir: 'lanewise/onnxruntime',
)
