api_sources = files(
  'attention.cpp', 'axis.cpp', 'bytes.cpp', 'chain.cpp', 'checked_run.cpp', 'checked_tensor.cpp', 'checks.cpp',
  'entry.cpp', 'extent.cpp', 'formula.cpp', 'layer_run.cpp', 'matmul.cpp', 'quantization.cpp', 'streaming.cpp',
  'tensor.cpp', 'saved/format.cpp', 'diagnostics/finite_check.cpp',
)
# These run once for a layer, a large call or a report.
cold_sources += files(
  'base.cpp', 'checked_gradient.cpp', 'context.cpp', 'cpu.cpp', 'gradients.cpp', 'layer_create.cpp',
  'layer_description.cpp', 'layer_handle.cpp', 'weight_formats.cpp', 'saved/header_rules.cpp', 'saved/saved.cpp',
  'diagnostics/call.cpp', 'diagnostics/environment.cpp', 'diagnostics/finite_check_api.cpp',
  'diagnostics/observed_call.cpp', 'diagnostics/observer.cpp', 'diagnostics/profile.cpp',
  'diagnostics/profile_trace.cpp', 'diagnostics/text.cpp',
)

compiling = {
  'cpp_args': library_args + ['-DLW_VERSION="@0@"'.format(meson.project_version())],
  'include_directories': [public_include, root_include],
  'implicit_include_directories': false,
  'gnu_symbol_visibility': is_macos ? 'hidden' : 'inlineshidden',
}
cold = static_library(
  'lanewise_cold', cold_sources,
  override_options: get_option('optimization') in ['2', '3'] ? ['optimization=s'] : [],
  pic: true,
  kwargs: compiling,
)

# On Windows the name has no prefix or number, and the linker lists the exports for lanewise.lib.
definitions = meson.current_build_dir() / 'lanewise.def'
naming = is_windows ? {'name_prefix': ''} : {'version': meson.project_version()}
lanewise = shared_library(
  'lanewise', ops_sources, dispatch_sources, api_sources, tier_list,
  objects: [tier_objects, cold.extract_all_objects(recursive: false)],
  dependencies: threads,
  link_args: exports['api']['link_args'] + (is_windows ? ['-Wl,--output-def,' + definitions] : []),
  link_depends: exports['api']['link_depends'],
  install: true,
  kwargs: naming + compiling,
)
lanewise_static = static_library(
  'lanewise',
  objects: lanewise.extract_all_objects(recursive: true),
  dependencies: threads,
  pic: true,
  install: true,
)

# MSVC's linker mishandles the import libraries that GNU's writes, so LLVM's tool makes one of its own kind.
import_libraries = []
if is_windows and find_program('llvm-dlltool', required: false).found()
  import_libraries += custom_target(
    output: 'lanewise.lib',
    command: ['llvm-dlltool', '-m', 'i386:x86-64', '-D', 'lanewise.dll', '-d', definitions, '-l', '@OUTPUT@'],
    depends: lanewise,
    install: true,
    install_dir: get_option('libdir'),
    install_tag: 'devel',
  )
endif

lanewise_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? lanewise_static : lanewise,
  include_directories: public_include,
  dependencies: threads,
)
meson.override_dependency('lanewise', lanewise_dep)
