core_sources += files(
  'birch.c',
  'centers.c',
  'cf_tree.c',
  'connected.c',
  'divisive.c',
  'linkage.c',
  'ordering.c',
  'table.c',
)
simd_sources += files(
  'kernels_simd.c',
)
