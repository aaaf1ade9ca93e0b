# Finds ONNX Runtime's headers, and sets has_plugin and onnxruntime_args. Only pip's build fetches them.
given = get_option('onnxruntime_include')
may_fetch = get_option('python') and get_option('wrap_mode') != 'nodownload'
routes = meson.is_subproject() ? [] : ['installed']
routes += may_fetch ? ['micromamba', 'wrap'] : []

has_plugin = false
onnxruntime_args = []
foreach route : given == '' ? routes : ['given']
  roots = []
  if route == 'installed'
    # The compiler's own paths come first, and a conda environment's are those of its Python.
    roots = ['']
    package = dependency('libonnxruntime', required: false, method: 'pkg-config')
    roots += package.found() ? [package.get_variable('prefix')] : []
    roots += get_option('python') ? [python.get_path('data'), python.get_path('data') / 'Library'] : []
    roots += meson.is_cross_build() ? [] : ['/usr/local', '/usr', '/opt/homebrew']
  elif route == 'micromamba'
    micromamba = find_program('micromamba', required: false, native: true)
    roots = [meson.current_build_dir() / 'conda']
    if micromamba.found() and not fs.is_dir(roots[0] / 'include')
      # The headers are the same for every system, so one package serves.
      run_command(micromamba, 'create', '--quiet', '--yes', '--no-deps', '--platform', 'linux-64', '--prefix', roots[0],
                  '--channel', 'conda-forge', 'onnxruntime-cpp=1.24.2=*cpu', check: false)
    endif
  elif route == 'wrap'
    wrap = subproject('onnxruntime', required: false)
    roots = wrap.found() ? [wrap.get_variable('root')] : []
  endif

  folders = route == 'given' ? [given] : []
  foreach root : roots
    foreach folder : ['include', 'include/onnxruntime', 'include/onnxruntime/core/session']
      folders += root != '' and fs.is_file(root / folder / 'onnxruntime_c_api.h') ? [root / folder] : []
    endforeach
    folders += root == '' ? [''] : []
  endforeach
  foreach folder : folders
    args = folder == '' ? [] : ['-isystem' + folder]
    # The type is new in 1.24.
    if not has_plugin and cpp.has_header_symbol('onnxruntime_c_api.h', 'OrtKernelImpl', args: args)
      has_plugin = true
      onnxruntime_args = args
    endif
  endforeach
  if has_plugin
    break
  endif
endforeach

assert(has_plugin or given == '',
       'onnxruntime_include must be the absolute path of a folder with onnxruntime_c_api.h, 1.24 or later')
if get_option('python') and not has_plugin
  warning('the package will have no ONNX Runtime plugin: its headers are not installed, and could not be fetched')
endif
