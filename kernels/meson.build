# One row for each tier, least preferred first. `features` gives both the compiler's flags and what
# the dispatcher demands of the host, so the two cannot drift apart. A tier has the tables of its
# `base`, or else builds the usual ones; `own` names the sources of those in which it differs.
sse42 = ['sse2', 'sse3', 'ssse3', 'sse4.1', 'sse4.2', 'popcnt']
avx2 = sse42 + ['avx', 'avx2', 'fma', 'f16c', 'bmi', 'bmi2']
avx512 = avx2 + ['avx512f', 'avx512vl', 'avx512dq', 'avx512bw', 'avx512cd']
neon = ['fp', 'asimd']
neondot = neon + ['crc32', 'atomics', 'asimdrdm', 'asimddp']
winograd = {'int8_winograd': 'quantized/int8_winograd'}
widening = winograd + {'repacked': 'quantized/int8_inner_product'}
pairs = widening + {'byte_pairs': 'quantized/int8_byte_pairs'}
dots = {'int8': 'quantized/int8', 'blockwise': 'quantized/blockwise', 'repacked': '', 'byte_pairs': '', 'int8_winograd': ''}
vnni = dots + winograd + {'int16': 'quantized/int16'}
tiers = [
  {'name': 'portable', 'cpu': host_cpu, 'features': []},
  {'name': 'sse42', 'cpu': 'x86_64', 'highway': 'HWY_SSE4', 'features': sse42, 'own': pairs},
  {'name': 'avx2', 'cpu': 'x86_64', 'highway': 'HWY_AVX2', 'features': avx2, 'own': pairs},
  {'name': 'avx2vnni', 'cpu': 'x86_64', 'highway': 'HWY_AVX2', 'features': avx2 + ['avxvnni'], 'base': 'avx2', 'own': vnni},
  {'name': 'avx512', 'cpu': 'x86_64', 'highway': 'HWY_AVX3', 'features': avx512, 'own': pairs},
  {'name': 'avx512vnni', 'cpu': 'x86_64', 'highway': 'HWY_AVX3', 'features': avx512 + ['avx512vnni'], 'base': 'avx512', 'own': vnni},
  {'name': 'neon', 'cpu': 'aarch64', 'highway': 'LW_HWY_NEON', 'features': neon, 'own': widening},
  {'name': 'neondot', 'cpu': 'aarch64', 'highway': 'LW_HWY_NEON', 'features': neondot, 'base': 'neon', 'own': dots},
  {'name': 'neoni8mm', 'cpu': 'aarch64', 'highway': 'LW_HWY_NEON', 'features': neondot + ['i8mm'], 'base': 'neondot', 'own': {'repacked': 'quantized/int8_mmla'}},
]

# On x86 a feature's flag is its name. On ARM it is an extension to -march, and the least version of
# the architecture under which GCC offers its intrinsics: which is why `neondot` demands all of 8.2.
arm_extensions = {
  'fp': ['fp', '8'],
  'asimd': ['simd', '8'],
  'crc32': ['crc', '8'],
  'atomics': ['lse', '8'],
  'asimdrdm': ['', '8.1'],
  'asimddp': ['dotprod', '8.2'],
  'i8mm': ['i8mm', '8.2'],
}

# In the order of lw::Kernels: each table's type, and its usual source in micro/.
families = {
  'gemm': ['GemmKernels', 'gemm/gemm'],
  'window': ['WindowKernels', 'conv/window'],
  'winograd': ['WinogradKernels', 'conv/winograd'],
  'activation': ['ActivationKernels', 'tensor/activation'],
  'rowwise': ['RowKernels', 'tensor/rowwise'],
  'math': ['MathKernels', 'tensor/math'],
  'axis': ['AxisKernels', 'tensor/axis'],
  'gradient': ['GradientKernels', 'gradient/gradient'],
  'convert': ['ConvertKernels', 'quantized/convert'],
  'bytes': ['ByteKernels', 'quantized/bytes'],
  'decoding': ['DecodingKernels', 'quantized/decoding'],
  'int8': ['Int8Kernels', 'quantized/int8'],
  'blockwise': ['BlockwiseKernels', 'quantized/blockwise'],
  'repacked': ['RepackedKernels', ''],
  'byte_pairs': ['RepackedKernels', ''],
  'int8_winograd': ['Int8WinogradKernels', ''],
  'int16': ['Int16Kernels', 'quantized/int16'],
}
usual_sources = {}
foreach family, table : families
  usual_sources += {family: table[1]}
endforeach

tier_names = []
foreach tier : tiers
  tier_names += tier['name']
endforeach
wanted_tiers = 'all' in get_option('tiers') ? tier_names : ['portable'] + get_option('tiers')
foreach name : wanted_tiers
  assert(name in tier_names, '-Dtiers names @0@; the tiers are @1@'.format(name, ', '.join(tier_names)))
endforeach

# Tier code is optimised in every build type, and stays out of LTO, which would mix the tiers.
tier_options = ['optimization=2', 'b_lto=false']

# By default GCC copies a tile's sums from one loop's registers to the next's. And under its generic
# costs it parks addresses in vector and mask registers, where fetching one waits behind every queued
# multiply; -mtune changes only those costs, and allows no further instruction.
tuning_args = cpp.get_supported_arguments('-fira-region=one')
if host_cpu == 'x86_64'
  # GCC would also count some loops in vector registers, unless told not to.
  tuning_args += ['-mtune=haswell'] + cpp.get_supported_arguments('-mno-stv')
  # Skylake decodes a loop afresh on every turn if one of its jumps touches a 32-byte boundary.
  tuning_args += cpp.first_supported_argument('-mbranches-within-32B-boundaries', '-Wa,-mbranches-within-32B-boundaries')
elif host_cpu == 'aarch64' and cpp.get_id() == 'gcc'
  # Only in-order cores feel the schedule, and they stall on paired vector loads.
  tuning_args += ['-mtune=cortex-a53', '-fno-schedule-fusion', '-fno-peephole2']
endif

# No exception passes through tier code, whose unwind tables would take 0.1 MB. A build with debug
# information has them there instead. The other systems' ABIs demand them.
if get_option('b_sanitize') == 'none' and is_linux
  tuning_args += ['-fno-asynchronous-unwind-tables', '-fno-unwind-tables']
endif

# On Windows, GCC cannot align the stack for the vectors that it spills.
if is_windows and cpp.get_id() == 'gcc'
  tuning_args += '-Wa,-muse-unaligned-vector-move'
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
  is_built = tier['cpu'] == host_cpu and name in wanted_tiers
  if is_built
    isa_args = []
    arm_version = '8'
    arm_suffix = ''
    foreach feature : tier['features']
      if host_cpu == 'x86_64'
        isa_args += '-m' + feature
      else
        extension = arm_extensions[feature]
        arm_suffix += extension[0] == '' ? '' : '+' + extension[0]
        arm_version = extension[1].version_compare('>' + arm_version) ? extension[1] : arm_version
      endif
    endforeach
    if arm_suffix != ''
      isa_args += '-march=armv@0@-a@1@'.format(arm_version, arm_suffix)
    endif
    if is_macos and host_cpu == 'aarch64'
      # Apple's compiler may announce the M1's features whatever -march says, and the sources go by these.
      isa_args += ['-U__ARM_FEATURE_AES'] + ('asimddp' in tier['features'] ? [] : ['-U__ARM_FEATURE_DOTPROD'])
    endif
    is_built = isa_args == [] or cpp.has_multi_arguments(isa_args)
    if not is_built
      assert(name not in get_option('tiers'), '-Dtiers names @0@, whose flags this compiler lacks'.format(name))
      warning('the tier @0@ is left out, since this compiler lacks its flags'.format(name))
    endif
  endif

  if is_built
    args = library_args + tuning_args + isa_args + ['-fno-lto', '-fno-math-errno', '-DLW_TIER=' + name]
    if 'highway' in tier
      args += ['-DLW_HWY_TARGET=' + tier['highway']]
    endif
    # Where other tiers exist, hardly a host runs this one, so it had better be small.
    is_compact = name == 'portable' and host_cpu in baseline_args
    args += is_compact ? ['-DLW_COMPACT=true'] : []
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
        table_declarations += ['extern const @0@ @1@_@2@;'.format(families[family][0], family, name)]
      endif
    endforeach
    foreach family, table : families
      pointers += tables[family]
    endforeach

    objects = static_library(
      'tier_' + name, sources,
      cpp_args: args,
      include_directories: root_include,
      dependencies: highway,
      gnu_symbol_visibility: 'hidden',
      override_options: tier_options + (is_compact ? ['optimization=s'] : []),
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
  'ops/epilogue.cpp', 'ops/grid.cpp', 'ops/layer.cpp', 'ops/layer_job.cpp',
  'ops/chain/chain_job.cpp',
  'ops/gemm/gemm_job.cpp', 'ops/gemm/pack_floats.cpp', 'ops/gemm/tiled_gemm_job.cpp',
  'ops/conv/algorithm.cpp', 'ops/conv/depthwise_job.cpp', 'ops/conv/gather_job.cpp', 'ops/conv/geometry.cpp',
  'ops/conv/phase_job.cpp', 'ops/conv/region_job.cpp', 'ops/conv/window_job.cpp', 'ops/conv/winograd_job.cpp',
  'ops/gradient/patch_gradient_job.cpp', 'ops/gradient/pixel_blocks.cpp',
  'ops/quantized/int16_conv_job.cpp', 'ops/quantized/int16_gemm_job.cpp', 'ops/quantized/pack_int16.cpp',
  'ops/quantized/block_codecs.cpp', 'ops/quantized/block_quantizers.cpp', 'ops/quantized/blockwise_job.cpp',
  'ops/quantized/byte_jobs.cpp', 'ops/quantized/byte_pool_job.cpp',
  'ops/quantized/input_stage.cpp', 'ops/quantized/int8_conv_job.cpp', 'ops/quantized/int8_depthwise_job.cpp',
  'ops/quantized/int8_matmul_job.cpp', 'ops/quantized/int8_winograd_job.cpp', 'ops/quantized/layer_columns.cpp',
  'ops/quantized/output_stage.cpp', 'ops/quantized/pack_blocks.cpp',
  'ops/quantized/pack_halves.cpp', 'ops/quantized/pack_int8.cpp', 'ops/quantized/quantized_gemm_job.cpp',
  'ops/tensor/attention_job.cpp', 'ops/tensor/attention_products.cpp', 'ops/tensor/axis_jobs.cpp',
  'ops/tensor/formula_job.cpp', 'ops/tensor/formula_steps.cpp', 'ops/tensor/streaming_jobs.cpp',
  'ops/tensor/strided_job.cpp', 'ops/tensor/tensor_jobs.cpp',
)
# Beside the products that they start, these take no time, so they are built for size.
cold_sources = files(
  'ops/pack.cpp', 'ops/weight_formats.cpp',
  'ops/gradient/input_gradient.cpp', 'ops/gradient/pool_gradient_job.cpp', 'ops/gradient/strided_copy.cpp',
  'ops/gradient/tap_gradient_job.cpp', 'ops/gradient/weight_gradient.cpp', 'ops/gradient/weight_gradient_job.cpp',
)
