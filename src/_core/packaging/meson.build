# Lets pkg-config and CMake find the installed library.
import('pkgconfig').generate(
  core,
  description: 'Clustering, mixture models, density estimation and outlier detection',
)

# Meson's cmake module could write this file, but every build would then need CMake.
cmake_dir = get_option('libdir') / 'cmake' / 'gunjip'
parts = meson.project_version().split('.')
configure_file(
  input: 'gunjipConfigVersion.cmake.in',
  output: 'gunjipConfigVersion.cmake',
  configuration: {'VERSION': meson.project_version(), 'MAJOR': parts[0], 'MINOR': parts[1]},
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
