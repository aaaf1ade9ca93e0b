dispatch_sources = files(
  'checks.cpp', 'context.cpp', 'cpu_api.cpp', 'error.cpp', 'execute.cpp', 'extent.cpp',
  'features.cpp', 'files.cpp', 'host_cpu.cpp', 'layer_create_api.cpp', 'layer_description.cpp',
  'layer_handle.cpp', 'layer_run_api.cpp', 'matmul_api.cpp', 'memory.cpp', 'quantization.cpp',
  'attention_api.cpp', 'streaming_api.cpp', 'system_files.cpp', 'tensor.cpp', 'tensor_api.cpp',
  'thread_pool.cpp', 'tiers.cpp',
  'saved/format.cpp', 'saved/header_rules.cpp', 'saved/saved_api.cpp',
  'watch/call.cpp', 'watch/environment.cpp', 'watch/finite_check.cpp', 'watch/profile.cpp',
  'watch/profile_report.cpp', 'watch/text.cpp', 'watch/watch.cpp',
)
rows = []
foreach name, row : tier_rows
  rows += row
endforeach
tier_list_values = {'DECLARATIONS': '\n'.join(table_declarations), 'ROWS': '\n'.join(rows)}
tier_list = configure_file(
  input: 'tier_list.cpp.in',
  output: 'tier_list.cpp',
  configuration: tier_list_values,
)
exports = meson.current_source_dir() / 'exports.map'

lanewise = both_libraries(
  'lanewise', ops_sources, dispatch_sources, tier_list,
  objects: tier_objects,
  cpp_args: library_args + ['-DLW_VERSION="@0@"'.format(meson.project_version())],
  include_directories: [public_include, root_include],
  implicit_include_directories: false,
  dependencies: threads,
  gnu_symbol_visibility: 'inlineshidden',
  link_args: '-Wl,--version-script=' + exports,
  link_depends: exports,
  version: meson.project_version(),
  install: true,
)
lanewise_static = lanewise.get_static_lib()
lanewise_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? lanewise_static : lanewise,
  include_directories: public_include,
  dependencies: threads,
)
meson.override_dependency('lanewise', lanewise_dep)
