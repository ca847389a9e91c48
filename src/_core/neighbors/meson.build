core_sources += files(
  'copies.c',
  'groups.c',
  'index.c',
  'labels.c',
  'nearest.c',
  'radius.c',
  'scan.c',
  'search.c',
  'sums.c',
  'tree.c',
)
simd_sources += files(
  'kernels_simd.c',
  'sums_simd.c',
)
