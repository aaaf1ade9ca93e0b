python = import('python').find_installation(pure: false)
nanobind_root = fs.parent(run_command(python, '-c', 'import nanobind; print(nanobind.include_dir())', check: true).stdout().strip())
binding_args = [
  '-isystem' + nanobind_root / 'include', '-isystem' + nanobind_root / 'ext/robin_map/include',
  '-DNB_COMPACT_ASSERTIONS', '-fno-strict-aliasing', '-ffunction-sections', exact_args,
]
is_abi3 = get_option('python_abi3')
binding_args += is_abi3 ? ['-DPy_LIMITED_API=0x030C0000'] : []

if get_option('python_include') == []
  # Not -isystem: Debian keeps an older NumPy's headers among Python's, and these must come first.
  binding_args += '-I' + run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
  assert(not is_abi3 or not is_windows, 'on Windows, python_abi3 needs python_include and python_library')
  python_dep = python.dependency(include_type: 'system')
  suffix = python.get_variable('EXT_SUFFIX').substring(1)
else
  foreach folder : get_option('python_include')
    binding_args += '-isystem' + folder
  endforeach
  # Python's own headers tell a 64-bit Windows only under MSVC.
  python_dep = is_windows ? declare_dependency(compile_args: '-DMS_WIN64=', link_args: get_option('python_library')) : []
  suffix = is_windows ? 'pyd' : 'so'
endif
if is_abi3
  suffix = is_windows ? 'pyd' : 'abi3.so'
endif
binding_headers = declare_dependency(compile_args: binding_args, dependencies: python_dep)

nanobind = static_library(
  'nanobind', nanobind_root / 'src/nb_combined.cpp',
  dependencies: binding_headers,
  gnu_symbol_visibility: 'hidden',
  override_options: ['warning_level=0', 'optimization=2'],
)

# The library is linked in, and hidden, so that it cannot meet another copy in the process.
shared_module(
  '_core', 'arrays.cpp', 'descriptors.cpp', 'diagnostics.cpp', 'elementwise.cpp', 'gradients.cpp',
  'layer.cpp', 'matmul.cpp', 'module.cpp', 'tensors.cpp',
  include_directories: [public_include, root_include],
  link_with: [nanobind, lanewise_static],
  link_args: [exports['adapters/python']['link_args'], is_macos ? '-Wl,-dead_strip' : '-Wl,--gc-sections'],
  link_depends: exports['adapters/python']['link_depends'],
  dependencies: [binding_headers, threads],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
  name_prefix: '',
  name_suffix: suffix,
  install: true,
  install_dir: python.get_install_dir() / 'lanewise',
  install_tag: 'python-runtime',
)
python.install_sources(
  'lanewise/__init__.py', 'lanewise/_arguments.py', 'lanewise/_axes.py', 'lanewise/_chain.py',
  'lanewise/_core.pyi', 'lanewise/_diagnostics.py', 'lanewise/_elementwise.py', 'lanewise/_formula.py', 'lanewise/_gradients.py',
  'lanewise/_layers.py', 'lanewise/_tensors.py', 'lanewise/_weights.py', 'lanewise/py.typed', 'lanewise/torch.py',
  subdir: 'lanewise',
)
python.install_sources(
  'lanewise/onnxruntime/__init__.py', 'lanewise/onnxruntime/__main__.py', 'lanewise/onnxruntime/_feed.py',
  'lanewise/onnxruntime/_trial.py',
  subdir: 'lanewise/onnxruntime',
)
