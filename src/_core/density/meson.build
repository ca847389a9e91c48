core_sources += files(
  'kernel_density.c',
)
