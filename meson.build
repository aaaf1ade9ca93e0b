project(
  'lanewise', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.1',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')
host_cpu = host_machine.cpu_family()
host_system = host_machine.system()
assert(host_system in ['linux', 'android', 'windows', 'darwin'], 'Lanewise builds for Linux, Windows and macOS, not ' + host_system)
assert(cpp.get_argument_syntax() == 'gcc',
       'Lanewise needs GCC or clang. On Windows, build with MinGW-w64\'s GCC, whose DLL MSVC can link')
assert(cpp.get_define('__SIZEOF_SIZE_T__') == '8', 'Lanewise needs a 64-bit target, since its sizes and saved layers are 64-bit')
is_windows = host_system == 'windows'
is_macos = host_system == 'darwin'
is_linux = not is_windows and not is_macos
public_include = include_directories('include')
root_include = include_directories('.')
threads = dependency('threads')

# As a subproject, it builds the library alone unless asked for more.
wants = {}
foreach name : ['cli', 'blas', 'examples', 'tests']
  wants += {name: get_option(name).disable_auto_if(meson.is_subproject())}
endforeach

# Each comes from pkg-config, else from the compiler's own paths, else from its wrap if something
# needs it. These are headers only, so a cross build can use the build machine's.
cli_option = wants['cli']
header_libraries = {
  'highway': ['libhwy', 'hwy/highway.h', true],
  'cli11': ['CLI11', 'CLI/CLI.hpp', cli_option.enabled()],
  'nlohmann_json': ['nlohmann_json', 'nlohmann/json.hpp', cli_option.enabled() or wants['examples'].enabled()],
  'fmt': ['fmt', 'fmt/format.h', cli_option.enabled()],
  'utfcpp': ['utf8cpp', 'utf8.h', cli_option.enabled()],
  'xsimd': ['xsimd', 'xsimd/xsimd.hpp', get_option('peers').enabled() and get_option('peers_prefix') == ''],
}
headers = {}
foreach wrap, library : header_libraries
  forced = get_option('wrap_mode') == 'forcefallback' or wrap in get_option('force_fallback_for')
  found = dependency(forced ? '' : library[0], required: false, allow_fallback: false, include_type: 'system')
  if found.found()
    found = found.partial_dependency(includes: true, compile_args: true)
  elif not forced and cpp.has_header(library[1])
    found = declare_dependency()
  elif library[2]
    found = subproject(wrap).get_variable('dep')
  endif
  headers += {wrap: found}
endforeach
highway = headers['highway']
json = headers['nlohmann_json']
text_libraries = declare_dependency(dependencies: [headers['fmt'], headers['utfcpp']])

# These follow the user's flags, and so overrule a -march or -ffast-math among them.
baseline_args = {'x86_64': ['-march=x86-64'], 'aarch64': ['-march=armv8-a', '-mno-outline-atomics']}
exact_args = baseline_args.get(host_cpu, []) + ['-fno-fast-math', '-ffp-contract=off']
library_args = exact_args + ['-fno-exceptions', '-fno-rtti']
if cpp.get_id() == 'gcc'
  # GCC 12 warns of an overlap in std::string's operator+ that cannot happen, and of an ABI change
  # on AArch64 that concerns only code built by GCC 9.
  add_project_arguments('-Wno-restrict', '-Wno-psabi', language: 'cpp')
endif
if is_windows
  add_project_arguments('-DNOMINMAX', '-DWIN32_LEAN_AND_MEAN', '-D_WIN32_WINNT=0x0A00', language: 'cpp')
  # Windows has none of GCC's runtime libraries, so each file carries what it needs of them.
  add_project_link_arguments('-static', language: 'cpp')
endif

# What each shared library exports, from its folder's version script. Apple's linker reads none, but there
# a library's calls stay within it whatever else it exports.
exports = {}
foreach folder : ['api', 'adapters/blas', 'adapters/ggml', 'adapters/onnxruntime', 'adapters/python']
  script = meson.current_source_dir() / folder / 'exports.map'
  link_args = is_macos ? [] : ['-Wl,--version-script=' + script]
  link_args += is_windows ? ['-Wl,--export-all-symbols'] : []
  exports += {folder: {'link_args': link_args, 'link_depends': script}}
endforeach

subdir('kernels')
subdir('dispatch')
subdir('api')
subdir('packaging')

has_blas = wants['blas'].require(is_linux, error_message: 'the BLAS adapter is for Linux').allowed()
if has_blas
  subdir('adapters/blas')
endif

# Code around the library is not timed, and compiles much sooner at -O1.
tool_options = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []

# Distributions ship no static Google Benchmark; `./dev` unpacks their source for it.
benchmark_wrap = fs.is_dir('subprojects/packaged-benchmark') ? 'packaged-benchmark' : 'benchmark'
google_benchmark = dependency('', required: false)
if cli_option.allowed() and not get_option('static_cli')
  google_benchmark = dependency('benchmark', required: false, allow_fallback: false, include_type: 'system')
endif
if not google_benchmark.found() and (cli_option.enabled() or (cli_option.auto() and get_option('static_cli')))
  google_benchmark = subproject(benchmark_wrap).get_variable('dep')
endif
has_cli = google_benchmark.found() and headers['cli11'].found() and json.found()
has_cli = has_cli and headers['fmt'].found() and headers['utfcpp'].found()

gtest = dependency('', required: false)
if wants['tests'].allowed()
  gtest = dependency('gtest', main: true, required: false, allow_fallback: false, include_type: 'system')
endif
if not gtest.found() and wants['tests'].enabled()
  gtest = subproject('googletest').get_variable('dep')
endif

has_peers = false
if has_cli or gtest.found() or get_option('fuzzers')
  subdir('reference')
endif
if has_cli
  subdir('bench')
  subdir('cli')
endif
has_examples = wants['examples'].allowed() and json.found() and cpp.has_header('stb/stb_image.h', required: wants['examples'])
if get_option('python')
  subdir('adapters/python')
endif
subdir('adapters/onnxruntime')
has_ggml = get_option('ggml_source') != ''
if has_ggml
  assert(is_linux, 'the llama.cpp backend is for Linux')
  subdir('adapters/ggml')
endif
if has_examples
  subdir('examples')
endif
if gtest.found()
  subdir('tests')
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif

# What `meson install` needs, without the tests and examples.
installed = [lanewise, lanewise_static, import_libraries]
installed += has_blas ? [lanewise_blas] : []
installed += has_cli ? [lanewise_cli] : []
installed += has_plugin ? [lanewise_plugin] : []
installed += has_ggml ? [lanewise_ggml] : []
if not meson.is_subproject()
  alias_target('installed', installed)
endif

summary('Tiers', built_tiers.keys(), list_sep: ', ')
summary(
  {
    'Command (needs CLI11, fmt, utfcpp, nlohmann-json, Google Benchmark)': has_cli,
    'Peers (need oneDNN, xsimd)': has_peers,
    'BLAS adapter': has_blas,
    'ONNX Runtime plugin (needs its headers: -Donnxruntime_include)': has_plugin,
    'llama.cpp backend (needs its sources: -Dggml_source)': has_ggml,
    'Python package (built by pip)': get_option('python'),
    'Examples (need stb, nlohmann-json)': has_examples,
    'Tests (need GoogleTest)': gtest.found(),
  },
  bool_yn: true,
)
