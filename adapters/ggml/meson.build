# The folder may be a checkout of llama.cpp, or of ggml alone.
ggml = meson.project_source_root() / get_option('ggml_source')
ggml = fs.is_dir(ggml / 'ggml/src') ? ggml / 'ggml' : ggml
assert(fs.is_file(ggml / 'src/ggml-backend-impl.h'),
       'ggml_source is @0@, which holds no sources of llama.cpp or ggml'.format(get_option('ggml_source')))
ggml_args = ['-isystem' + ggml / 'include', '-isystem' + ggml / 'src']
assert(cpp.has_header_symbol('ggml.h', 'GGML_TENSOR_FLAG_COMPUTE', args: ggml_args),
       'the ggml in ggml_source is too old for the backend; update it')

ggml_version = []
foreach part : ['MAJOR', 'MINOR', 'PATCH']
  ggml_version += fs.read(ggml / 'CMakeLists.txt').split('set(GGML_VERSION_@0@ '.format(part))[1].split(')')[0]
endforeach
ggml_args += '-DLW_GGML_VERSION="@0@"'.format('.'.join(ggml_version))

# Sources that merely lie within some other project's checkout report that one's commit, which says nothing.
git = find_program('git', required: false, native: true)
git_status = git.found() ? run_command(git, '-C', ggml, 'ls-files', '--error-unmatch', 'CMakeLists.txt', check: false).returncode() : -1
ggml_args += '-DLW_GGML_COMPARES_COMMITS=@0@'.format(git_status != 1)
built_for = vcs_tag(command: git_status == 0 ? ['git', '-C', ggml, 'rev-parse', 'HEAD'] : ['echo', 'unknown'],
                    input: 'built_for.h.in', output: 'built_for.h')

# The library is linked in and hidden. ggml's functions come from the program that loads this.
lanewise_ggml = shared_module(
  'ggml-lanewise', built_for,
  'backend.cpp', 'buffer.cpp', 'memory.cpp', 'products.cpp', 'threads.cpp', 'version.cpp', 'weight.cpp',
  cpp_args: [exact_args, ggml_args],
  include_directories: [public_include, root_include],
  implicit_include_directories: false,
  link_with: lanewise_static,
  link_args: [exports['adapters/ggml']['link_args'], '-Wl,-z,nodelete'],
  link_depends: exports['adapters/ggml']['link_depends'],
  dependencies: [threads, dependency('openmp')],
  gnu_symbol_visibility: 'hidden',
  override_options: get_option('optimization') == '3' ? ['optimization=2'] : [],
  install: true,
)
