# Unit tests drive the engine's modules in one process. Each file is a doctest suite of its own name.

doctest = dependency('doctest', include_type: 'system')

unit_objects = []
unit_suites = []
foreach path, imports : imports_of
  if path.startswith('tests/units/')
    unit_objects += static_library(path.underscorify(), meson.project_source_root() / path,
                                   override_options: ['optimization=0', 'b_lto=false'],
                                   dependencies: [doctest] + imports).extract_all_objects(recursive: false)
    unit_suites += fs.stem(path)
  endif
endforeach
units = executable('unit_tests', 'units_main.cpp', objects: unit_objects + engine_units,
                   override_options: ['optimization=0'], dependencies: [doctest, unit_dependencies])
foreach suite : unit_suites
  test(suite, units, args: ['--source-file=*/units/@0@.cpp'.format(suite)], suite: 'units', timeout: 120)
endforeach
