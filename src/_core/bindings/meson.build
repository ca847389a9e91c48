python.extension_module(
  '_core',
  '_core.pyx',
  include_directories: core_includes,
  dependencies: gunjip_dep,
  limited_api: '3.11',
  subdir: 'gunjip',
  install: true,
)
