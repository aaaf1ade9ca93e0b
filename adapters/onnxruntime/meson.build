# All that needs nothing of ONNX Runtime's, so that the cache's fuzz target can have it too.
plugin_core_sources = files(
  'cache.cpp', 'chains.cpp', 'formulas.cpp', 'graph.cpp', 'memory.cpp', 'program.cpp', 'sizes.cpp',
  'operators/attention.cpp', 'operators/convolution.cpp', 'operators/dense.cpp', 'operators/elementwise.cpp',
  'operators/heads.cpp', 'operators/indexing.cpp', 'operators/joining.cpp', 'operators/layer.cpp',
  'operators/microsoft_attention.cpp', 'operators/norm.cpp', 'operators/pool.cpp', 'operators/product.cpp',
  'operators/qlinear.cpp', 'operators/quantize.cpp',
  'operators/reduction.cpp', 'operators/resize.cpp', 'operators/rotary.cpp', 'operators/shape.cpp',
  'operators/site.cpp', 'operators/window.cpp',
  'run/arena.cpp', 'run/calls.cpp', 'run/run.cpp', 'run/tensor.cpp',
  is_windows ? 'os/windows.cpp' : 'os/posix.cpp',
)

subdir('headers')

if has_plugin
  plugin_folder = get_option(is_windows ? 'bindir' : 'libdir')
  # The library is linked in and hidden, and nothing of ONNX Runtime is linked.
  lanewise_plugin = shared_library(
    'lanewise_onnxruntime', plugin_core_sources,
    'context_node.cpp', 'execution.cpp', 'factory.cpp', 'options.cpp', 'provider.cpp', 'read_graph.cpp', 'report.cpp',
    'rewrite/coded_constants.cpp', 'rewrite/coded_weights.cpp', 'rewrite/quantized.cpp', 'rewrite/signs.cpp', 'rewrite/tables.cpp',
    'rewrite/endings.cpp', 'rewrite/pack.cpp', 'rewrite/partition.cpp', 'rewrite/pattern.cpp',
    'rewrite/patterns.cpp', 'rewrite/projections.cpp', 'rewrite/rewrite.cpp', 'rewrite/tokens.cpp',
    cpp_args: [exact_args, onnxruntime_args],
    include_directories: [public_include, root_include],
    implicit_include_directories: false,
    link_with: lanewise_static,
    dependencies: threads,
    gnu_symbol_visibility: 'hidden',
    override_options: get_option('optimization') == '3' ? ['optimization=2'] : [],
    install: true,
    install_dir: get_option('python') ? python.get_install_dir() / 'lanewise' : plugin_folder,
    install_tag: get_option('python') ? 'python-runtime' : 'runtime',
    name_prefix: is_windows ? '' : 'lib',
    kwargs: exports['adapters/onnxruntime'],
  )
endif
