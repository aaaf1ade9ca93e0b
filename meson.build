project(
  'lanewise', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.1',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
host_cpu = host_machine.cpu_family()
public_include = include_directories('include')
root_include = include_directories('.')
threads = dependency('threads')
highway = dependency('libhwy', version: '>=1.0.3', include_type: 'system').partial_dependency(includes: true, compile_args: true)

# These follow the user's flags, and so overrule a -march or -ffast-math among them.
baseline_args = {'x86_64': ['-march=x86-64'], 'aarch64': ['-march=armv8-a', '-mno-outline-atomics']}
exact_args = baseline_args.get(host_cpu, []) + ['-fno-fast-math', '-ffp-contract=off']
# GCC 12 warns of an overlap in std::string's operator+ that cannot happen.
add_project_arguments(cpp.get_supported_arguments('-Wno-restrict'), language: 'cpp')
library_args = exact_args + ['-fno-exceptions', '-fno-rtti']

subdir('kernels')
subdir('dispatch')

install_subdir('include/lanewise', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  lanewise,
  description: 'CPU tensor kernels that give the same bits on every machine',
  libraries_private: ['-lstdc++', '-lm'],
)

subdir('reference')

# The command's own code is not timed, and compiles much sooner at -O1.
tool_options = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []
wants_cli = get_option('cli')
cli11 = dependency('CLI11', required: wants_cli, include_type: 'system')
json = dependency('nlohmann_json', required: wants_cli, include_type: 'system')
google_benchmark = dependency('benchmark', required: wants_cli, static: get_option('static_cli'), include_type: 'system')
has_cli = cli11.found() and json.found() and google_benchmark.found()
if has_cli
  subdir('bench')
  subdir('cli')
endif
