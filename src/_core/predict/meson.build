core_sources += files(
  'call.c',
  'centers.c',
  'columns.c',
  'export.c',
  'fields.c',
  'fitted.c',
  'model.c',
  'searches.c',
)
