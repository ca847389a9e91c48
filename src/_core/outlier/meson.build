core_sources += files(
  'lof.c',
)
