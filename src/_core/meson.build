cc = meson.get_compiler('c')
if cc.get_id() not in ['gcc', 'clang', 'clang-cl']
  error('gunjip needs the vector extensions of GCC or Clang (clang-cl on Windows)')
endif
gnu_flag = cc.get_id() == 'clang-cl' ? '/clang:' : ''

# Contraction would make exact distances and compensated sums depend on the instruction set.
core_args = [
  gnu_flag + '-ffp-contract=off',
  gnu_flag + '-fno-math-errno',
  gnu_flag + '-fno-trapping-math',
  '-DGJ_VERSION="@0@"'.format(meson.project_version()),
]
static_only = with_python or meson.is_subproject() or get_option('default_library') == 'static'
if not static_only
  core_args += '-DGJ_BUILDING_SHARED'
endif
core_includes = [public_includes, include_directories('.')]
core_dependencies = [dependency('threads'), cc.find_library('m', required: false)]

core_sources = []
# Compiled once for each instruction set; see simd/dispatch.h.
simd_sources = []
foreach folder : [
  'base',
  'simd',
  'linalg',
  'model',
  'distance',
  'neighbors',
  'graph',
  'cluster/affinity',
  'cluster/centroid',
  'cluster/density',
  'cluster/hierarchy',
  'cluster/medoid',
  'cluster/neural',
  'cluster/search',
  'cluster/shape',
  'mixture',
  'density',
  'outlier',
  'metrics',
  'retrieval',
  'predict',
]
  subdir(folder)
endforeach

instruction_sets = {'baseline': ['-DGJ_VECTOR_BYTES=16']}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mbmi', '-mbmi2', '-mpopcnt']
  avx512 = avx2 + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  instruction_sets += {
    'avx2': avx2 + '-DGJ_VECTOR_BYTES=32',
    'avx512': avx512 + '-DGJ_VECTOR_BYTES=64',
  }
endif

simd_libraries = []
foreach name, flags : instruction_sets
  simd_libraries += static_library(
    'gunjip_' + name,
    simd_sources,
    c_args: core_args + flags + ('-DGJ_ISA=' + name),
    include_directories: core_includes,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

placement = {'install': not meson.is_subproject()}
if with_python
  placement += {'install_dir': package_dir / 'lib', 'install_tag': 'python-runtime'}
endif
if not static_only
  placement += {'version': meson.project_version(), 'soversion': '0'}
endif
core = build_target(
  'gunjip',
  core_sources,
  target_type: static_only ? 'static_library' : 'library',
  c_args: core_args,
  include_directories: core_includes,
  dependencies: core_dependencies,
  link_whole: simd_libraries,
  gnu_symbol_visibility: 'hidden',
  kwargs: placement,
)

gunjip_dep = declare_dependency(
  link_with: core,
  include_directories: public_includes,
  dependencies: core_dependencies,
)
