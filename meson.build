project(
  'gunjip',
  'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=2', 'default_library=both'],
)

with_python = get_option('python') and not meson.is_subproject()
public_includes = include_directories('include')
if with_python
  python = import('python').find_installation(pure: false)
  package_dir = python.get_install_dir() / 'gunjip'
endif
subdir('src/_core')
meson.override_dependency('gunjip', gunjip_dep)

if with_python
  add_languages('cython', native: false)
  subdir('src/_core/bindings')
  install_subdir(
    'src/gunjip',
    install_dir: python.get_install_dir(),
    install_tag: 'python-runtime',
    exclude_directories: ['__pycache__'],
  )
  install_subdir('include', install_dir: package_dir, install_tag: 'python-runtime')
elif not meson.is_subproject()
  install_subdir('include/gunjip', install_dir: get_option('includedir'))
  subdir('src/_core/packaging')
endif

if get_option('tests')
  subdir('tests/c')
endif
