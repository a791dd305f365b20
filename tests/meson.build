# Each C++ file in units/ and ranks/ is a doctest suite of its own name. A folder makes one program.

doctest = dependency('doctest', include_type: 'system')
quickly = ['optimization=0']
# The tests give buffers the wrong datatypes on purpose.
mistyping = cpp.get_supported_arguments('-Wno-type-safety')
# Scripts in the other folders import what those in tools/ share.
with_helpers = {'PYTHONPATH': meson.current_source_dir() / 'tools'}

# A time-out is only there to end a hang, so each is many times what its test takes. tools/test multiplies Meson's
# by 4 under a sanitizer. That of mpiexec comes just before, since it has the ranks say what they wait for.
job_seconds = 120
job_timeout = ['--timeout', '@0@'.format(job_seconds * (get_option('b_sanitize') == 'none' ? 1 : 4) - 10)]

suites = {}
programs = {}
foreach folder : ['units', 'ranks']
  objects = []
  names = []
  foreach path, imports : imports_of
    if path.startswith('tests' / folder)
      objects += static_library(path.underscorify(), meson.project_source_root() / path,
                                override_options: quickly + ['b_lto=false'], cpp_args: mistyping,
                                dependencies: [doctest, range_v3, imports, folder == 'ranks' ? mpi_header : []],
                               ).extract_all_objects(recursive: false)
      names += fs.stem(path)
    endif
  endforeach
  suites += {folder: names}
  programs += {folder: objects}
endforeach

# Unit tests drive the engine's modules in one process.
units = executable('unit_tests', 'units_main.cpp', objects: programs['units'] + engine_units,
                   override_options: quickly, dependencies: [doctest, unit_dependencies])
foreach suite : suites['units']
  test(suite, units, args: ['--source-file=*/units/@0@.cpp'.format(suite)], suite: 'units', timeout: 240,
       # AddressSanitizer would give each of thousands of simulated ranks a second stack of megabytes.
       env: suite == 'scale' ? ['ASAN_OPTIONS=detect_stack_use_after_return=0'] : [])
endforeach

# Rank tests use the library as a user does, on both transports. The last count is odd and exceeds the cores.
cores = run_command('nproc', check: true).stdout().strip().to_int()
rank_counts = [1, 2, cores < 5 ? 5 : cores + 1 + cores % 2]
ranks = executable('rank_tests', 'ranks_main.cpp', objects: programs['ranks'],
                   override_options: quickly + ['b_lto=false'], dependencies: [doctest, mpi])
foreach suite : suites['ranks']
  foreach transport : ['auto', 'fabric']
    foreach count : rank_counts
      test('@0@-@1@-@2@'.format(suite, transport, count), mpiexec, suite: 'ranks', timeout: job_seconds,
           args: ['-n', count.to_string(), '--transport', transport, job_timeout, ranks,
                  '--source-file=*/ranks/@0@.cpp'.format(suite)])
    endforeach
  endforeach
endforeach

# Windows on each provider, as it is and under the rules of real cards. libfabric 1.18 renamed `net` to `tcp`.
as_a_card = ['BELAY_STRICT_REGISTRATION=1', 'BELAY_LARGEST_TRANSFER=1024']
foreach provider : [dependency('libfabric').version().version_compare('<1.18') ? 'net' : 'tcp', 'tcp;ofi_rxm', 'shm']
  foreach rules, settings : {'plain': [], 'strict': as_a_card}
    foreach folder, program : {'units': units, 'ranks': ranks}
      test('windows-@0@-@1@-@2@'.format(folder, provider.underscorify(), rules), mpiexec, suite: 'providers',
           timeout: job_seconds, env: ['BELAY_PROVIDER=' + provider] + settings,
           args: ['-n', '2', '--transport', 'fabric', job_timeout, program,
                  '--source-file=*/@0@/windows.cpp'.format(folder)])
    endforeach
  endforeach
endforeach

subdir('endpoint_rules')
subdir('api')
subdir('tools')
subdir('abi')
subdir('check')
subdir('fortran')
