core_sources += files(
  'context.c',
  'cpu.c',
  'matrix.c',
  'matrix_checks.c',
  'parallel.c',
  'quantiles.c',
  'random.c',
  'sort.c',
)
core_sources += files(host_machine.system() == 'windows' ? 'system_windows.c' : 'system_posix.c')
