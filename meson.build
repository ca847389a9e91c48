project(
  'gunjip',
  'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=2'],
)

public_includes = include_directories('include')
subdir('src/_core')

if get_option('python')
  add_languages('cython', native: false)
  python = import('python').find_installation(pure: false)
  subdir('src/_core/bindings')
  install_subdir(
    'src/gunjip',
    install_dir: python.get_install_dir(),
    install_tag: 'python-runtime',
    exclude_directories: ['__pycache__'],
  )
else
  install_subdir('include/gunjip', install_dir: get_option('includedir'))
endif

if get_option('tests')
  subdir('tests/c')
endif
