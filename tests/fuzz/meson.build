# Built by `./dev fuzz`, whose flags instrument the library too.
fuzz_targets = {
  'api': files(
    'api.cpp', 'api_chains.cpp', 'api_formulas.cpp', 'api_gradients.cpp', 'api_layers.cpp', 'api_matmul.cpp', 'api_tensors.cpp',
  ),
  'compiled_part': files('compiled_part.cpp') + plugin_core_sources,
  'saved_layer': files('saved_layer.cpp'),
  'shape_csv': files(
    'shape_csv.cpp', '../../bench/os/posix.cpp', '../../bench/shape.cpp', '../../bench/shape_csv.cpp', '../../bench/text.cpp',
  ),
}
foreach name, sources : fuzz_targets
  executable(
    name, sources,
    cpp_args: exact_args,
    link_args: '-fsanitize=fuzzer',
    link_with: lanewise_static,
    dependencies: [reference_dep, text_libraries, threads],
  )
endforeach
