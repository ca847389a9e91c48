core_sources += files(
  'histogram.c',
  'kernel_density.c',
)
