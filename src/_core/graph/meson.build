core_sources += files(
  'dendrogram.c',
  'greedy.c',
  'inconsistency.c',
  'partition.c',
  'spanning.c',
  'weighted.c',
)
