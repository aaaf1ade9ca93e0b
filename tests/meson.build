# Linked statically, to reach the decoders and to put faults into the library's own calls.
unit_tests = executable(
  'unit_tests', 'support/faults.cpp', 'unit/activation_test.cpp', 'unit/arguments_test.cpp',
  'unit/detection_test.cpp', 'unit/layer_test.cpp', 'unit/matmul_test.cpp',
  'unit/system_files_test.cpp', 'unit/threads_test.cpp', 'unit/window_test.cpp',
  cpp_args: exact_args,
  link_with: lanewise_static,
  link_args: ['-Wl,--wrap=posix_memalign', '-Wl,--wrap=pthread_create'],
  dependencies: [reference_dep, gtest, threads],
  override_options: tool_options,
)
test('unit', unit_tests, protocol: 'gtest', timeout: 900)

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
