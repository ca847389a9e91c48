# The tests reach hidden symbols, so they link the library's objects.
foreach name : [
  'base',
  'tile',
  'kmeans',
  'neighbors',
  'mixture',
  'hierarchy',
  'density',
  'outlier',
  'medoids',
  'neural',
  'search',
  'shapes',
  'metrics',
  'retrieval',
  'blocks',
  'model',
  'threads',
  'cancel',
]
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    objects: core.extract_all_objects(recursive: true),
    link_with: simd_libraries,
    include_directories: core_includes,
    dependencies: core_dependencies,
  )
  foreach isa : instruction_sets.keys()
    test(name + ' ' + isa, program, env: {'GUNJIP_SIMD': isa}, timeout: 600)
  endforeach
endforeach

executable('one_row', '../bench/one_row.c', dependencies: gunjip_dep)
