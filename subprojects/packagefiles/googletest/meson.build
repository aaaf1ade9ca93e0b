project('googletest', 'cpp')

headers = include_directories('googletest/include', is_system: true)
dep = declare_dependency(
  link_with: static_library(
    'gtest', 'googletest/src/gtest-all.cc', 'googletest/src/gtest_main.cc',
    include_directories: [headers, 'googletest'],
  ),
  include_directories: headers,
  dependencies: dependency('threads'),
)
