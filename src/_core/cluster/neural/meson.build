core_sources += files(
  'map.c',
  'map_quality.c',
  'map_start.c',
  'resonance.c',
  'sequential.c',
)
simd_sources += files(
  'kernels_simd.c',
)
