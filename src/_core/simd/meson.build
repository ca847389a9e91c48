simd_sources += files(
  'exact_simd.c',
  'tile_simd.c',
)
