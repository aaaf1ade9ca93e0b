# How other builds find an installed library.
runtime = is_macos ? 'c++' : 'stdc++'
install_subdir('../include/lanewise', install_dir: get_option('includedir'), install_tag: 'devel')
install_data('../LICENSE', '../NOTICE', install_dir: get_option('datadir') / 'doc/lanewise', install_tag: 'doc')
install_subdir('../licenses', install_dir: get_option('datadir') / 'doc/lanewise', install_tag: 'doc')
import('pkgconfig').generate(
  lanewise,
  description: 'CPU tensor kernels that give the same bits on every machine',
  libraries_private: ['-l' + runtime, '-lm'],
)

# Written out, since Meson's own module needs CMake to be installed.
include_from_lib = get_option('prefix') / get_option('includedir')
if not fs.is_absolute(get_option('libdir')) and not fs.is_absolute(get_option('includedir'))
  include_from_lib = get_option('includedir')
  foreach part : get_option('libdir').split('/')
    include_from_lib = '..' / include_from_lib
  endforeach
endif
major = meson.project_version().split('.')[0]
shared = 'liblanewise.so.' + meson.project_version()
soname = 'liblanewise.so.' + major
if is_macos
  shared = 'liblanewise.@0@.dylib'.format(major)
  soname = get_option('prefix') / get_option('libdir') / shared
elif is_windows
  shared = '..' / get_option('bindir') / 'lanewise.dll'
endif
foreach name : ['lanewise-config.cmake', 'lanewise-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'SHARED': shared,
      'SONAME': soname,
      'RUNTIME': runtime,
      'INCLUDE': include_from_lib,
      'POINTER_BYTES': cpp.sizeof('void*'),
    },
    install_dir: get_option('libdir') / 'cmake/lanewise',
    install_tag: 'devel',
  )
endforeach
