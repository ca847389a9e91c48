core_sources += files(
  'elimination.c',
  'exemplars.c',
  'factor.c',
  'pieces.c',
  'propagation.c',
)
