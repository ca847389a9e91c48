# Lets pkg-config and CMake find the installed library.
import('pkgconfig').generate(
  core,
  description: 'Clustering, mixture models, density estimation and outlier detection',
)

cmake = import('cmake')
cmake_dir = get_option('libdir') / 'cmake' / 'gunjip'
cmake.write_basic_package_version_file(
  name: 'gunjip',
  version: meson.project_version(),
  compatibility: 'SameMinorVersion',
  install_dir: cmake_dir,
)
prefix = get_option('prefix')
configure_file(
  input: 'gunjipConfig.cmake.in',
  output: 'gunjipConfig.cmake',
  configuration: {
    'TO_INCLUDES': import('fs').relative_to(prefix / get_option('includedir'), prefix / cmake_dir),
  },
  install_dir: cmake_dir,
)
