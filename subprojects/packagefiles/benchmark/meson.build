project('benchmark', 'cpp')

# Listed by pattern, so that this also builds the release that a distribution ships.
sources = run_command(
  'find', 'src', '-name', '*.cc', '!', '-name', 'benchmark_main.cc', check: true,
).stdout().split()
headers = include_directories('include', is_system: true)
dep = declare_dependency(
  link_with: static_library(
    'google_benchmark', sources,
    cpp_args: ['-DBENCHMARK_STATIC_DEFINE', '-DHAVE_STD_REGEX', '-DNDEBUG', '-DBENCHMARK_VERSION="bundled"', '-w'],
    include_directories: headers,
    override_options: 'optimization=0',  # It only keeps the results: the timing is our own.
  ),
  compile_args: '-DBENCHMARK_STATIC_DEFINE',
  include_directories: headers,
  dependencies: dependency('threads'),
  link_args: host_machine.system() == 'windows' ? ['-lshlwapi'] : [],
)
