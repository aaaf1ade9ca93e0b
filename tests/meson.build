# ThreadSanitizer needs only those with threads.
unit_sources = files(
  'support/faults.cpp', 'unit/chain_test.cpp', 'unit/diagnostics_test.cpp', 'unit/hosts_test.cpp', 'unit/threads_test.cpp',
)
if get_option('b_sanitize') != 'thread'
  unit_sources += files(
    'unit/activation_test.cpp', 'unit/arguments_test.cpp', 'unit/bytes_test.cpp', 'unit/detection_test.cpp', 'unit/int8_exact_test.cpp',
    'unit/formula_test.cpp', 'unit/growth_test.cpp', 'unit/int16_test.cpp', 'unit/int8_conv_test.cpp', 'unit/integer_test.cpp',
    'unit/layer_test.cpp', 'unit/long_sum_test.cpp', 'unit/matmul_test.cpp', 'unit/quantized_layer_test.cpp', 'unit/saved_test.cpp',
    'unit/system_files_test.cpp', 'unit/tensor_test.cpp', 'unit/window_test.cpp', 'unit/workspace_test.cpp',
  )
endif
unit_objects = static_library(
  'unit', unit_sources,
  cpp_args: exact_args,
  dependencies: [reference_dep, gtest],
  override_options: tool_options,
)
# Linked statically, to reach the decoders and to put faults into the library's own calls.
unit_dep = declare_dependency(
  link_whole: unit_objects,
  link_with: lanewise_static,
  link_args: ['-Wl,--wrap=posix_memalign,--wrap=aligned_alloc,--wrap=mmap64,--wrap=pthread_create'],
  dependencies: [reference_dep, threads],
)
test('unit', executable('unit_tests', dependencies: unit_dep), protocol: 'gtest', timeout: 1800)

# The same tests with avx2vnni in AVX-512VL's encoding, for a CPU that lacks AVX-VNNI. Its own tables
# come before the library's, and it needs nothing else, so an emulated machine can run it.
if 'avx2vnni' in built_tiers and get_option('b_sanitize') == 'none'
  evex_objects = static_library(
    'evex', '../kernels/micro/quantized/int8.cpp', '../kernels/micro/quantized/blockwise.cpp',
    '../kernels/micro/quantized/int16.cpp', '../kernels/micro/quantized/int8_winograd.cpp',
    cpp_args: built_tiers['avx2vnni'] + ['-DLW_EVEX_VNNI'],
    include_directories: root_include,
    dependencies: highway,
    override_options: tier_options,
    build_by_default: false,
  )
  evex_rows = tier_list_values['ROWS'].replace(' avxvnni', ' avx512f avx512vl avx512vnni')
  evex_list = configure_file(
    input: '../dispatch/tier_list.cpp.in',
    output: 'evex_tier_list.cpp',
    configuration: tier_list_values + {'ROWS': evex_rows},
  )
  executable(
    'unit_tests_evex', evex_list,
    objects: evex_objects.extract_all_objects(recursive: false),
    dependencies: unit_dep,
    link_args: ['-static', '-Wl,--allow-multiple-definition'],  # faults.cpp has a malloc.
    build_by_default: false,
  )
endif

scale_tests = executable(
  'scale_tests', 'scale_test.cpp',
  dependencies: [lanewise_dep, reference_dep, gtest],
  override_options: tool_options,
)
test('scale', scale_tests, protocol: 'gtest', timeout: 900)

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
if meson.is_cross_build()
  executable(
    'part_runner', 'part_runner.cpp', plugin_core_sources,
    cpp_args: exact_args,
    include_directories: root_include,
    dependencies: lanewise_dep,
    override_options: tool_options,
  )
endif

# The command over whichever shared library the tests point it at.
if has_cli and not get_option('static_cli')
  executable(
    'lanewise_shared',
    objects: lanewise_cli.extract_all_objects(recursive: false),
    dependencies: [cli_commands, lanewise_dep],
  )
endif
