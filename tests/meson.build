# ThreadSanitizer needs only those with threads.
unit_sources = files('unit/chain_test.cpp', 'unit/diagnostics_test.cpp')
# Some put faults into the library's own calls, through the linker. Apple's cannot do that.
wrapped = []
if is_windows
  wrapped = ['malloc', 'realloc', 'calloc', '__imp__aligned_malloc', '__imp_CreateThread']
  unit_sources += files('support/faults_windows.cpp', 'unit/windows_test.cpp')
elif is_linux
  wrapped = ['posix_memalign', 'aligned_alloc', 'mmap64', 'pthread_create']
  unit_sources += files('support/faults_linux.cpp')
endif
unit_sources += wrapped == [] ? [] : files('unit/hosts_test.cpp', 'unit/threads_test.cpp')
if get_option('b_sanitize') != 'thread'
  unit_sources += files(
    'unit/activation_test.cpp', 'unit/arguments_test.cpp', 'unit/bytes_test.cpp', 'unit/detection_test.cpp', 'unit/int8_exact_test.cpp',
    'unit/formula_test.cpp', 'unit/gradient_test.cpp', 'unit/growth_test.cpp', 'unit/int16_test.cpp', 'unit/int8_conv_test.cpp',
    'unit/integer_test.cpp', 'unit/layer_test.cpp', 'unit/long_sum_test.cpp', 'unit/matmul_test.cpp', 'unit/quantized_layer_test.cpp',
    'unit/saved_test.cpp', 'unit/sysctl_test.cpp', 'unit/tensor_test.cpp', 'unit/window_test.cpp', 'unit/workspace_test.cpp',
  )
  unit_sources += is_linux ? files('unit/system_files_test.cpp') : []
  unit_sources += is_macos ? [] : files('../dispatch/os/macos/sysctl.cpp')
endif
unit_objects = static_library(
  'unit', unit_sources,
  cpp_args: exact_args,
  dependencies: [reference_dep, gtest],
  override_options: tool_options,
)
# Linked statically, to reach the decoders and those calls.
unit_dep = declare_dependency(
  link_whole: unit_objects,
  link_with: lanewise_static,
  link_args: wrapped == [] ? [] : ['-Wl,--wrap=' + ',--wrap='.join(wrapped)],
  dependencies: [reference_dep, threads],
)
test('unit', executable('unit_tests', dependencies: unit_dep), protocol: 'gtest', timeout: 1800)

# It needs nothing else, so an emulated machine can run it.
if is_linux and get_option('b_sanitize') == 'none'
  executable(
    'unit_tests_static',
    dependencies: unit_dep,
    link_args: ['-static', '-Wl,--allow-multiple-definition'],  # faults_linux.cpp has a malloc.
    build_by_default: false,
  )
endif

if is_linux
  scale_tests = executable(
    'scale_tests', 'scale_test.cpp',
    dependencies: [lanewise_dep, reference_dep, gtest],
    override_options: tool_options,
  )
  test('scale', scale_tests, protocol: 'gtest', timeout: 900)
endif

if has_cli
  bench_tests = executable(
    'bench_tests', 'bench_test.cpp',
    dependencies: [bench_dep, lanewise_dep, gtest],
    override_options: tool_options,
  )
  test('bench', bench_tests, protocol: 'gtest')
endif

if has_peers
  oracle_tests = executable(
    'oracle_tests', 'oracle_test.cpp',
    dependencies: [peers_dep, bench_dep, lanewise_dep, gtest],
    override_options: tool_options,
  )
  test('oracles', oracle_tests, protocol: 'gtest', timeout: 900)
endif

if json.found()
  executable('onnx_runner', 'onnx_runner.cpp', dependencies: [lanewise_dep, json], override_options: tool_options)
endif
executable('saved_runner', 'saved_runner.cpp', dependencies: [lanewise_dep, reference_dep], override_options: tool_options)
if meson.is_cross_build() and is_linux
  executable(
    'part_runner', 'part_runner.cpp', plugin_core_sources,
    cpp_args: exact_args,
    include_directories: root_include,
    dependencies: lanewise_dep,
    override_options: tool_options,
  )
endif

# The command over whichever shared library the tests point it at.
if has_cli and is_linux and not get_option('static_cli')
  executable(
    'lanewise_shared',
    objects: lanewise_cli.extract_all_objects(recursive: false),
    dependencies: [cli_commands, lanewise_dep],
  )
endif
