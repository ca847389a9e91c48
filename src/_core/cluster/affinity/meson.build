core_sources += files(
  'elimination.c',
  'exemplars.c',
  'pieces.c',
  'propagation.c',
)
