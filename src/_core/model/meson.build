core_sources += files(
  'container.c',
  'files.c',
)
