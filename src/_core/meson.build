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
if not get_option('python') and get_option('default_library') != 'static'
  core_args += '-DGJ_BUILDING_SHARED'
endif
core_includes = [public_includes, include_directories('.')]
core_dependencies = [dependency('threads'), cc.find_library('m', required: false)]

core_sources = files(
  host_machine.system() == 'windows' ? 'base/system_windows.c' : 'base/system_posix.c',
  'base/context.c',
  'base/cpu.c',
  'base/matrix.c',
  'base/parallel.c',
  'base/random.c',
  'base/sort.c',
  'cluster/affinity/exemplars.c',
  'cluster/affinity/propagation.c',
  'cluster/centroid/apply.c',
  'cluster/centroid/assign.c',
  'cluster/centroid/bisecting.c',
  'cluster/centroid/groups.c',
  'cluster/centroid/kmeans.c',
  'cluster/centroid/lloyd.c',
  'cluster/centroid/minibatch.c',
  'cluster/centroid/refine.c',
  'cluster/centroid/seeding.c',
  'cluster/centroid/sparse_step.c',
  'cluster/centroid/sums.c',
  'cluster/centroid/swaps.c',
  'cluster/density/dbscan.c',
  'cluster/density/hdbscan.c',
  'cluster/density/mean_shift.c',
  'cluster/hierarchy/birch.c',
  'cluster/hierarchy/centers.c',
  'cluster/hierarchy/cf_tree.c',
  'cluster/hierarchy/connected.c',
  'cluster/hierarchy/divisive.c',
  'cluster/hierarchy/linkage.c',
  'cluster/hierarchy/table.c',
  'density/kernel_density.c',
  'distance/batch.c',
  'distance/centers.c',
  'distance/dataset.c',
  'distance/frame.c',
  'distance/mapping.c',
  'distance/nearest.c',
  'distance/pairwise.c',
  'distance/sketch.c',
  'distance/space.c',
  'distance/table.c',
  'graph/dendrogram.c',
  'graph/inconsistency.c',
  'graph/spanning.c',
  'linalg/dense.c',
  'linalg/sparse.c',
  'mixture/apply.c',
  'mixture/black_box.c',
  'mixture/fit.c',
  'mixture/model.c',
  'mixture/pass.c',
  'mixture/start.c',
  'mixture/survey.c',
  'mixture/update.c',
  'neighbors/copies.c',
  'neighbors/index.c',
  'neighbors/labels.c',
  'neighbors/nearest.c',
  'neighbors/radius.c',
  'neighbors/scan.c',
  'neighbors/search.c',
  'neighbors/sums.c',
  'neighbors/tree.c',
  'outlier/lof.c',
)

# Compiled once for each instruction set; see simd/dispatch.h.
simd_sources = files(
  'cluster/centroid/kernels_simd.c',
  'cluster/hierarchy/kernels_simd.c',
  'distance/kernels_simd.c',
  'linalg/dense_simd.c',
  'linalg/sparse_simd.c',
  'mixture/incomplete_simd.c',
  'mixture/kernels_simd.c',
  'neighbors/kernels_simd.c',
  'neighbors/sums_simd.c',
  'simd/exact_simd.c',
  'simd/tile_simd.c',
)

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

core = build_target(
  'gunjip',
  core_sources,
  target_type: get_option('python') ? 'static_library' : 'library',
  c_args: core_args,
  include_directories: core_includes,
  dependencies: core_dependencies,
  link_whole: simd_libraries,
  gnu_symbol_visibility: 'hidden',
  install: not get_option('python'),
)

gunjip_dep = declare_dependency(
  link_with: core,
  include_directories: public_includes,
  dependencies: core_dependencies,
)
