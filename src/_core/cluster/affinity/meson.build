core_sources += files(
  'exemplars.c',
  'propagation.c',
)
