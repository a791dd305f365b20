# The programs that users run: the launcher, the wrappers, the examples and the benchmark. And the scanner of imports.

test('imports', python, args: files('imports.py'), suite: 'tools')
test('launcher', python, args: [files('launcher.py'), mpiexec], suite: 'tools', timeout: 120)
# A program that the wrappers build could not load a library that needs a sanitizer.
if get_option('b_sanitize') == 'none' and gfortran.found() and help2man.found()
  test('installation', python, suite: 'tools', timeout: 480, priority: 1,
       depends: [libmpi, libmpifort, mpiexec, man_page],
       args: [files('installation.py'), meson.project_build_root(), get_option('prefix')])
endif

# Each example and each case of the benchmark checks its own results.
examples = {}
foreach path, imports : imports_of
  if path.startswith('docs/examples/')
    source = meson.project_source_root() / path
    in_c = fs.replace_suffix(source, '.c')
    library = fs.exists(in_c) ? static_library(fs.stem(path), in_c, dependencies: mpi_header,
                                               override_options: ['b_lto=false']) : []
    example = executable(fs.stem(path), source, link_with: library, dependencies: [imports, mpi],
                         override_options: quickly + ['b_lto=false'])
    examples += {fs.stem(path): example}
    foreach transport : ['auto', 'fabric']
      test('@0@-@1@'.format(fs.stem(path), transport), mpiexec, suite: 'tools', timeout: job_seconds,
           args: ['-n', '4', '--transport', transport, example])
    endforeach
  endif
endforeach

profiled = executable('profiled', 'profiled.c', dependencies: [mpi, dependency('threads')],
                      override_options: ['b_lto=false'])
test('profiled', python, args: [files('profiling.py'), mpiexec, profiled, examples['tour']], suite: 'tools', timeout: 120)

benchmark_sources = []
foreach name : ['main', 'harness', 'messages', 'datatypes', 'matching', 'collectives', 'windows', 'objects', 'files',
                'patterns', 'every_collective', 'floors']
  benchmark_sources += meson.project_source_root() / 'tools/benchmark' / name + '.cpp'
endforeach
benchmark_program = executable('benchmark_cases', benchmark_sources, dependencies: [mpi, dependency('threads')],
                               override_options: quickly + ['b_lto=false'])
foreach group : ['threads', 'datatypes', 'matching', 'collectives', 'windows', 'objects', 'files', 'several-threads',
                 'every-collective']
  test('benchmark-' + group, mpiexec, args: ['-n', '2', benchmark_program, group], suite: 'tools', timeout: job_seconds)
endforeach

twins_source = 'tools/benchmark/interface/twins.cpp'
twins = executable('twins', meson.project_source_root() / twins_source, override_options: quickly + ['b_lto=false'],
                   objects: benchmark_program.extract_objects(benchmark_sources[1]),
                   dependencies: [imports_of[twins_source], mpi])
test('benchmark-twins', mpiexec, args: ['-n', '2', twins, '1'], suite: 'tools', timeout: job_seconds)

small_shm = find_program('small_shm.sh')
faults = executable('faults', 'faults.c', dependencies: mpi, override_options: ['b_lto=false'])
# It measures time, so nothing runs beside it.
test('faults', small_shm, args: [files('faults.py'), mpiexec, faults, libmpi], suite: 'tools', timeout: 180,
     is_parallel: false)
soak = executable('soak', 'soak.cpp', dependencies: [mpi, dependency('threads')], override_options: ['b_lto=false'])
# It ends any job that hangs, and runs for as long as it is told.
test('soak', small_shm, args: [files('soak.py'), mpiexec, soak], suite: 'tools', timeout: 0)

endure = executable('endure', 'endure.c', dependencies: mpi, override_options: ['b_lto=false'])
test('hosts', find_program('hosts.sh'), suite: 'tools', timeout: 480, priority: 1, args: [mpiexec, ranks, endure])
