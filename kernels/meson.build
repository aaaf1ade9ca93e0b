# One row for each tier, least preferred first. `features` gives both the compiler's flags and what
# the dispatcher demands of the host, so the two cannot drift apart. A tier has the tables of its
# `base`, or else builds the usual ones; `own` names the sources of those in which it differs.
sse42 = ['sse2', 'sse3', 'ssse3', 'sse4.1', 'sse4.2', 'popcnt']
avx2 = sse42 + ['avx', 'avx2', 'fma', 'f16c', 'bmi', 'bmi2']
avx512 = avx2 + ['avx512f', 'avx512vl', 'avx512dq', 'avx512bw', 'avx512cd']
neon = ['fp', 'asimd']
neondot = neon + ['crc32', 'atomics', 'asimdrdm', 'asimddp']
paired = {'bulk': 'paired'}
dots = {'integer': 'integer', 'blocks': 'blocks', 'bulk': ''}
tiers = [
  {'name': 'portable', 'cpu': host_cpu, 'features': []},
  {'name': 'sse42', 'cpu': 'x86_64', 'highway': 'HWY_SSE4', 'features': sse42, 'own': paired},
  {'name': 'avx2', 'cpu': 'x86_64', 'highway': 'HWY_AVX2', 'features': avx2, 'own': paired},
  {'name': 'avx2vnni', 'cpu': 'x86_64', 'highway': 'HWY_AVX2', 'features': avx2 + ['avxvnni'], 'base': 'avx2', 'own': dots},
  {'name': 'avx512', 'cpu': 'x86_64', 'highway': 'HWY_AVX3', 'features': avx512, 'own': paired},
  {'name': 'avx512vnni', 'cpu': 'x86_64', 'highway': 'HWY_AVX3', 'features': avx512 + ['avx512vnni'], 'base': 'avx512', 'own': dots},
  {'name': 'neon', 'cpu': 'aarch64', 'highway': 'LW_HWY_NEON', 'features': neon, 'own': paired},
  {'name': 'neondot', 'cpu': 'aarch64', 'highway': 'LW_HWY_NEON', 'features': neondot, 'base': 'neon', 'own': dots},
  {'name': 'neoni8mm', 'cpu': 'aarch64', 'highway': 'LW_HWY_NEON', 'features': neondot + ['i8mm'], 'base': 'neondot', 'own': {'bulk': 'matrices'}},
]

# GCC offers dot products only with all of ARMv8.2, which is why `neondot` demands the rest of it.
arm_flags = {'asimddp': '-march=armv8.2-a+dotprod', 'i8mm': '-march=armv8.2-a+dotprod+i8mm'}

# In the order of lw::Kernels. Each is one table, usually from the source of that name in micro/.
families = {
  'product': 'ProductKernels',
  'window': 'WindowKernels',
  'winograd': 'WinogradKernels',
  'elementwise': 'ElementwiseKernels',
  'rowwise': 'RowKernels',
  'convert': 'ConvertKernels',
  'decoding': 'DecodingKernels',
  'integer': 'IntegerKernels',
  'blocks': 'BlockKernels',
  'bulk': 'BulkKernels',
}
usual_sources = {}
foreach family, type : families
  usual_sources += {family: family == 'bulk' ? '' : family}
endforeach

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
tier_tables = {}  # From name to its table of each family.
tier_objects = []
table_declarations = []
tier_rows = {}
foreach tier : tiers
  name = tier['name']
  pointers = []
  if tier['cpu'] == host_cpu and (name == 'portable' or name in get_option('tiers'))
    args = library_args + tuning_args + ['-fno-lto', '-fno-math-errno', '-DLW_TIER=' + name]
    if 'highway' in tier
      args += ['-DLW_HWY_TARGET=' + tier['highway']]
    endif
    foreach feature : tier['features']
      args += host_cpu == 'x86_64' ? '-m' + feature : arm_flags.get(feature, [])
    endforeach

    tables = {}
    own = usual_sources + tier.get('own', {})
    if 'base' in tier
      assert(tier['base'] in tier_tables, 'the tier @0@ needs @1@ in -Dtiers too'.format(name, tier['base']))
      tables = tier_tables[tier['base']]
      own = tier['own']
    endif
    sources = []
    foreach family, source : own
      tables += {family: source == '' ? 'nullptr' : '&@0@_@1@'.format(family, name)}
      if source != ''
        sources += files('micro' / source + '.cpp')
        table_declarations += ['extern const @0@ @1@_@2@;'.format(families[family], family, name)]
      endif
    endforeach
    foreach family, type : families
      pointers += tables[family]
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
    tier_tables += {name: tables}
    tier_objects += [objects.extract_all_objects(recursive: false)]
  endif
  tier_rows += {
    name: '      {"@0@", features("@1@"), {@2@}},'.format(name, ' '.join(tier['features']), ', '.join(pointers)),
  }
endforeach

ops_sources = files(
  'ops/algorithm.cpp', 'ops/depthwise_byte_job.cpp', 'ops/epilogue.cpp', 'ops/gemm.cpp',
  'ops/geometry.cpp', 'ops/grid.cpp', 'ops/input_stage.cpp', 'ops/integer_matmul_job.cpp',
  'ops/layer.cpp', 'ops/output_stage.cpp', 'ops/pack.cpp', 'ops/pack_coded.cpp', 'ops/pack_floats.cpp',
  'ops/pack_integers.cpp', 'ops/slide_job.cpp', 'ops/streaming_jobs.cpp', 'ops/strip_job.cpp',
  'ops/attention_job.cpp', 'ops/nest.cpp', 'ops/tensor_jobs.cpp',
  'ops/int8_conv_job.cpp', 'ops/region_job.cpp', 'ops/tiled_gemm.cpp', 'ops/window_job.cpp', 'ops/winograd_job.cpp',
)
