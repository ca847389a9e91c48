core_sources += files(
  'dense.c',
  'sparse.c',
)
simd_sources += files(
  'dense_simd.c',
  'product_simd.c',
  'sparse_simd.c',
)
