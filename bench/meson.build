# Compiles `source` once for each tier, and generates the lookup of its table by tier name.
per_tier = [{'family': 'probes', 'type': 'ProbeKernels', 'source': 'probe_kernels.cpp',
             'header': 'bench/probe_table.h', 'dependency': highway, 'args': []}]

prefix = get_option('peers_prefix')
if prefix == ''
  xsimd = headers['xsimd']
  onednn = cpp.find_library('dnnl', has_headers: 'oneapi/dnnl/dnnl.hpp', required: get_option('peers'))
else
  xsimd = declare_dependency(compile_args: ['-isystem', prefix / 'include'])
  onednn = declare_dependency(
    dependencies: [xsimd, cpp.find_library('dnnl', dirs: prefix / 'lib')],
    link_args: ['-Wl,-rpath,' + prefix / 'lib', '-Wl,--allow-shlib-undefined'],
  )
endif
has_peers = is_linux and get_option('peers').allowed() and xsimd.found() and onednn.found()
if has_peers
  per_tier += [{'family': 'xsimd', 'type': 'XsimdKernels', 'source': 'peers/xsimd_kernels.cpp',
                'header': 'bench/peers/xsimd_table.h', 'dependency': xsimd,
                'args': ['-ffp-contract=fast', '-fexceptions', '-w']}]
endif

bench_tables = {}
foreach table : per_tier
  libraries = []
  declarations = []
  rows = []
  foreach name, args : built_tiers
    symbol = '@0@_@1@'.format(table['family'], name)
    libraries += static_library(
      symbol, table['source'],
      cpp_args: args + table['args'],
      include_directories: root_include,
      dependencies: table['dependency'],
      override_options: tier_options,
    )
    declarations += 'extern const @0@ @1@;'.format(table['type'], symbol)
    rows += '{"@0@", &@1@}'.format(name, symbol)
  endforeach
  lookup = configure_file(
    input: 'tier_tables.cpp.in',
    output: table['family'] + '_tables.cpp',
    configuration: {
      'HEADER': table['header'], 'TYPE': table['type'], 'FAMILY': table['family'],
      'DECLARATIONS': '\n'.join(declarations), 'ROWS': ', '.join(rows),
    },
  )
  bench_tables += {table['family']: declare_dependency(sources: lookup, link_with: libraries)}
endforeach

lists = []
foreach name : ['matmul', 'dense', 'conv', 'activation']
  lists += '{"@0@", R"csv(@1@)csv"}'.format(name, fs.read('shapes' / name + '.csv'))
endforeach
built_in_lists = configure_file(
  input: 'built_in_lists.cpp.in',
  output: 'built_in_lists.cpp',
  configuration: {'LISTS': ',\n'.join(lists)},
)

# Which tiers share a table of kernels, from the same rows that the dispatcher is built from.
table_rows = []
foreach tier, tables : tier_tables
  foreach family, table : tables
    table_rows += '{"@0@", "@1@", "@2@"}'.format(tier, family, table)
  endforeach
endforeach
kernel_tables = configure_file(
  input: 'kernel_tables.cpp.in',
  output: 'kernel_tables.cpp',
  configuration: {'ROWS': ',\n'.join(table_rows)},
)

# Apart from the runner, so that ccache can share the rest whichever Google Benchmark a build has.
bench_library = static_library(
  'bench', built_in_lists, kernel_tables,
  'files.cpp', 'match.cpp', 'probes.cpp', 'shape.cpp', 'shape_csv.cpp', 'shares.cpp', 'shared_kernels.cpp',
  'suites.cpp', 'text.cpp', 'timing.cpp', 'trust.cpp',
  is_windows ? 'os/windows.cpp' : 'os/posix.cpp',
  'report/charts.cpp', 'report/page.cpp', 'report/results.cpp', 'report/tables.cpp',
  cpp_args: exact_args,
  dependencies: [reference_dep, bench_tables['probes'], json, text_libraries],
  override_options: tool_options,
)
runner_library = static_library(
  'runner', 'runner.cpp',
  cpp_args: exact_args,
  dependencies: [reference_dep, google_benchmark, text_libraries],
  override_options: tool_options,
)
bench_dep = declare_dependency(
  link_with: [runner_library, bench_library],
  dependencies: [reference_dep, text_libraries],
)

if has_peers
  peer_sources = ['peers/blas.cpp', 'peers/environment.cpp', 'peers/onednn.cpp', 'peers/xsimd.cpp']
  peer_libraries = [onednn, dependency('dl')]
  onnxruntime_headers = prefix / 'include/onnxruntime/core/session'
  if prefix != '' and fs.is_dir(onnxruntime_headers)
    peer_sources += 'peers/onnxruntime.cpp'
    peer_libraries += declare_dependency(
      compile_args: ['-DLW_HAS_ONNXRUNTIME', '-isystem', onnxruntime_headers],
      dependencies: cpp.find_library('onnxruntime', dirs: prefix / 'lib'),
    )
  endif
  peers_dep = declare_dependency(
    link_with: static_library(
      'peers', peer_sources,
      cpp_args: '-DLW_PEERS_PREFIX="@0@"'.format(prefix),
      dependencies: [reference_dep, bench_tables['xsimd'], peer_libraries, text_libraries],
      implicit_include_directories: false,
      override_options: tool_options,
    ),
    dependencies: peer_libraries,
  )
endif
