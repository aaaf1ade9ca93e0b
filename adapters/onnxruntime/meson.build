# The library is linked in and hidden, and nothing of ONNX Runtime is linked.
plugin_exports = meson.current_source_dir() / 'exports.map'
lanewise_plugin = shared_library(
  'lanewise_onnxruntime',
  'execution.cpp', 'factory.cpp', 'int16.cpp', 'operation.cpp', 'options.cpp', 'program.cpp',
  'provider.cpp', 'read_graph.cpp', 'report.cpp',
  'match/formula.cpp', 'match/fuse.cpp', 'match/layers.cpp', 'match/match.cpp', 'match/nodes.cpp',
  'match/partition.cpp', 'match/patterns.cpp', 'match/windows.cpp',
  'plan/arena.cpp', 'plan/layers.cpp', 'plan/planner.cpp', 'plan/products.cpp', 'plan/rows.cpp',
  'plan/shapes.cpp', 'plan/view.cpp', 'plan/windows.cpp',
  cpp_args: [exact_args, onnxruntime_args],
  include_directories: [public_include, root_include],
  implicit_include_directories: false,
  link_with: lanewise_static,
  link_args: '-Wl,--version-script=' + plugin_exports,
  link_depends: plugin_exports,
  dependencies: threads,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: tool_options,
  install: true,
  install_dir: get_option('python') ? python.get_install_dir() / 'lanewise' : get_option('libdir'),
  install_tag: get_option('python') ? 'python-runtime' : 'runtime',
)
