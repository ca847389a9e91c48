core_sources += files(
  'chance.c',
  'distinct.c',
  'members.c',
  'pair_sums.c',
  'silhouette.c',
  'validity.c',
)
simd_sources += files(
  'kernels_simd.c',
)
