core_sources += files(
  'annealing.c',
  'explorer.c',
  'genetic.c',
  'rows.c',
)
