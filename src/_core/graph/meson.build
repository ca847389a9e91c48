core_sources += files(
  'dendrogram.c',
  'greedy.c',
  'inconsistency.c',
  'partition.c',
  'spanning.c',
  'tree_cut.c',
  'weighted.c',
)
