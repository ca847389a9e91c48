core_sources += files(
  'medoids.c',
  'source.c',
  'swaps.c',
)
simd_sources += files(
  'kernels_simd.c',
)
