core_sources += files(
  'dbscan.c',
  'hdbscan.c',
  'mean_shift.c',
  'placing.c',
)
