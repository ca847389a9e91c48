core_sources += files(
  'apply.c',
  'black_box.c',
  'blocks.c',
  'fit.c',
  'model.c',
  'pass.c',
  'start.c',
  'stepwise.c',
  'survey.c',
  'update.c',
  'wide.c',
)
simd_sources += files(
  'incomplete_simd.c',
  'kernels_simd.c',
  'wide_simd.c',
)
