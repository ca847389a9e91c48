simd_sources += files(
  'exact_simd.c',
  'network_simd.c',
  'tile_simd.c',
)
