# One row for each tier, least preferred first. `features` gives both the compiler's flags and what
# the dispatcher demands of the host, so the two cannot drift apart.
sse42 = ['sse2', 'sse3', 'ssse3', 'sse4.1', 'sse4.2', 'popcnt']
avx2 = sse42 + ['avx', 'avx2', 'fma', 'f16c', 'bmi', 'bmi2']
avx512 = avx2 + ['avx512f', 'avx512vl', 'avx512dq', 'avx512bw', 'avx512cd']
tiers = [
  {'name': 'portable', 'cpu': host_cpu, 'features': []},
  {'name': 'sse42', 'cpu': 'x86_64', 'highway': 'HWY_SSE4', 'features': sse42},
  {'name': 'avx2', 'cpu': 'x86_64', 'highway': 'HWY_AVX2', 'features': avx2},
  {'name': 'avx512', 'cpu': 'x86_64', 'highway': 'HWY_AVX3', 'features': avx512},
  {'name': 'neon', 'cpu': 'aarch64', 'highway': 'LW_HWY_NEON', 'features': ['fp', 'asimd']},
]

# In the order of lw::Kernels. Each is one source in micro/, and one table.
families = {
  'product': 'ProductKernels',
  'window': 'WindowKernels',
  'winograd': 'WinogradKernels',
  'elementwise': 'ElementwiseKernels',
}

# Tier code is optimised in every build type, and stays out of LTO, which would mix the tiers.
tier_options = ['optimization=2', 'b_lto=false']

# By default GCC copies a tile's sums from one loop's registers to the next's. And under its generic
# costs it parks addresses in vector and mask registers, where fetching one waits behind every queued
# multiply; -mtune changes only those costs, and allows no further instruction.
tuning_args = cpp.get_supported_arguments('-fira-region=one')
if host_cpu == 'x86_64'
  tuning_args += ['-mtune=haswell']
elif host_cpu == 'aarch64' and cpp.get_id() == 'gcc'
  # Only in-order cores feel the schedule, and they stall on paired vector loads.
  tuning_args += ['-mtune=cortex-a53', '-fno-schedule-fusion', '-fno-peephole2']
endif

# These checks keep the tiles' sums in memory, and make them ten times slower to compile.
if get_option('b_sanitize').contains('address')
  tuning_args += ['-fno-sanitize-address-use-after-scope', '-fno-sanitize=null,alignment,pointer-overflow,object-size']
endif

built_tiers = {}  # From name to compiler flags.
tier_libraries = []
tier_objects = []
table_declarations = []
tier_rows = []
foreach tier : tiers
  name = tier['name']
  tables = []
  if tier['cpu'] == host_cpu and (name == 'portable' or name in get_option('tiers'))
    args = library_args + tuning_args + ['-fno-lto', '-DLW_TIER=' + name]
    if 'highway' in tier
      args += ['-DLW_HWY_TARGET=' + tier['highway']]
    endif
    if host_cpu == 'x86_64'
      foreach feature : tier['features']
        args += ['-m' + feature]
      endforeach
    endif
    sources = []
    foreach family, type : families
      sources += files('micro' / family + '.cpp')
      table_declarations += ['extern const @0@ @1@_@2@;'.format(type, family, name)]
      tables += ['&@0@_@1@'.format(family, name)]
    endforeach
    objects = static_library(
      'tier_' + name, sources,
      cpp_args: args,
      include_directories: root_include,
      dependencies: highway,
      gnu_symbol_visibility: 'hidden',
      override_options: tier_options,
      pic: true,
    )
    built_tiers += {name: args}
    tier_libraries += [objects]
    tier_objects += [objects.extract_all_objects(recursive: false)]
  endif
  tier_rows += [
    '      {"@0@", features("@1@"), {@2@}},'.format(name, ' '.join(tier['features']), ', '.join(tables)),
  ]
endforeach

ops_sources = files(
  'ops/algorithm.cpp', 'ops/epilogue.cpp', 'ops/gemm.cpp', 'ops/geometry.cpp', 'ops/pack.cpp',
  'ops/slide_job.cpp', 'ops/streaming_jobs.cpp', 'ops/tiled_gemm.cpp', 'ops/window_job.cpp',
  'ops/winograd_job.cpp',
)
