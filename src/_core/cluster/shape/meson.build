core_sources += files(
  'chameleon.c',
  'cure.c',
  'pieces.c',
  'rock.c',
)
simd_sources += files(
  'kernels_simd.c',
)
