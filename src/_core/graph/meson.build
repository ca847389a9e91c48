core_sources += files(
  'dendrogram.c',
  'inconsistency.c',
  'spanning.c',
)
