# The library is linked in, so that one file is all that LD_PRELOAD needs.
blas_exports = meson.current_source_dir() / 'exports.map'
lanewise_blas = shared_library(
  'lanewise_blas', 'blas.cpp', 'product.cpp',
  cpp_args: library_args,
  include_directories: [public_include, root_include],
  link_with: lanewise_static,
  link_args: ['-Wl,--version-script=' + blas_exports, '-Wl,-z,nodelete'],
  link_depends: blas_exports,
  dependencies: threads,
  version: meson.project_version(),
  install: true,
)
