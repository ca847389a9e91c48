core_sources += files(
  'ellipse.c',
  'expansion.c',
  'forest.c',
  'forest_fit.c',
  'lof.c',
  'mcd.c',
  'moments.c',
  'offset.c',
  'population.c',
  'projection.c',
  'svm.c',
)
simd_sources += files(
  'svm_kernels_simd.c',
)
