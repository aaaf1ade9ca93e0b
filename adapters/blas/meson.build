# The library is linked in, so that one file is all that LD_PRELOAD needs.
lanewise_blas = shared_library(
  'lanewise_blas', 'blas.cpp', 'product.cpp',
  cpp_args: library_args,
  include_directories: [public_include, root_include],
  link_with: lanewise_static,
  link_args: [exports['adapters/blas']['link_args'], '-Wl,-z,nodelete'],
  link_depends: exports['adapters/blas']['link_depends'],
  dependencies: threads,
  version: meson.project_version(),
  install: true,
)
