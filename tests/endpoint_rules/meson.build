# The windows' tests with a stand-in for libfabric, which has this folder to itself.

real_libfabric = dependency('libfabric').get_variable('libdir') / 'libfabric.so.1'
stand_in = shared_library('fabric', 'libfabric.c', soversion: '1', dependencies: libfabric,
                          c_args: '-DREAL_LIBFABRIC="@0@"'.format(real_libfabric), override_options: ['b_lto=false'])
foreach folder, program : {'units': units, 'ranks': ranks}
  test('windows-@0@-endpoint-rules'.format(folder), mpiexec, suite: 'providers', timeout: job_seconds,
       depends: stand_in, env: as_a_card + ['LD_LIBRARY_PATH=' + meson.current_build_dir()],
       args: ['-n', '2', '--transport', 'fabric', job_timeout, program,
              '--source-file=*/@0@/windows.cpp'.format(folder)])
endforeach
