api_sources = files(
  'attention.cpp', 'axis.cpp', 'base.cpp', 'bytes.cpp', 'chain.cpp', 'checked_run.cpp', 'checked_tensor.cpp',
  'checks.cpp', 'context.cpp', 'cpu.cpp',
  'entry.cpp', 'extent.cpp', 'formula.cpp', 'layer_create.cpp', 'layer_description.cpp', 'layer_handle.cpp', 'layer_run.cpp',
  'matmul.cpp', 'quantization.cpp', 'streaming.cpp', 'tensor.cpp', 'weight_formats.cpp',
  'saved/format.cpp', 'saved/header_rules.cpp', 'saved/saved.cpp',
  'diagnostics/call.cpp', 'diagnostics/environment.cpp', 'diagnostics/finite_check.cpp',
  'diagnostics/finite_check_api.cpp', 'diagnostics/observed_call.cpp', 'diagnostics/observer.cpp',
  'diagnostics/profile.cpp', 'diagnostics/profile_trace.cpp', 'diagnostics/text.cpp',
)
exports = meson.current_source_dir() / 'exports.map'

lanewise = both_libraries(
  'lanewise', ops_sources, dispatch_sources, api_sources, tier_list,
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
