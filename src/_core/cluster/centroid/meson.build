core_sources += files(
  'apply.c',
  'assign.c',
  'axis_start.c',
  'bisecting.c',
  'blocks.c',
  'farthest.c',
  'groups.c',
  'kmeans.c',
  'lloyd.c',
  'minibatch.c',
  'refine.c',
  'seeding.c',
  'sparse_step.c',
  'sums.c',
  'swaps.c',
)
simd_sources += files(
  'kernels_simd.c',
)
