core_sources += files(
  'cluster_index.c',
  'lists.c',
)
