core_sources += files(
  'batch.c',
  'centers.c',
  'codes.c',
  'dataset.c',
  'frame.c',
  'mapping.c',
  'nearest.c',
  'pairwise.c',
  'sketch.c',
  'space.c',
  'table.c',
)
simd_sources += files(
  'bank_simd.c',
  'codes_simd.c',
  'kernels_simd.c',
)
