# Reports of mistakes. They give lines, so the programs have debug information.

with_lines = quickly + ['b_lto=false', 'debug=true']
threads = dependency('threads')

deadlocks = executable('deadlocks', 'deadlocks.c', dependencies: [mpi, threads], override_options: with_lines)
test('deadlocks', find_program('deadlocks.py'), suite: 'check', timeout: 120, args: [mpiexec, deadlocks],
     env: with_helpers + {'SANITIZER': get_option('b_sanitize')})

# AddressSanitizer moves variables, and keeps the frames of functions that have returned.
programs = {
  'c': executable('mistakes_c', 'mistakes.c', dependencies: [mpi, threads], override_options: with_lines,
                  c_args: '-fno-sanitize=address'),
  'cpp': executable('mistakes_cpp', 'mistakes.cpp', dependencies: [mpi, imports_of['tests/check/mistakes.cpp']],
                    override_options: with_lines),
}
if gfortran.found() and get_option('b_sanitize') == 'none'
  programs += {'f90': libmpifort}
endif
foreach language, needed : programs
  test('mistakes-' + language, find_program('mistakes.py'), suite: 'check', timeout: 120, depends: [needed, mpiexec],
       args: [meson.project_build_root(), language], env: with_helpers)
endforeach

cc = meson.get_compiler('c')
if cc.get_id() == 'clang'
  test('type_warnings', find_program(cc.cmd_array()[-1]), suite: 'check', depends: libmpi,
       args: ['-fsyntax-only', '-Xclang', '-verify', '-I' + meson.project_build_root() / 'abi',
              files('type_warnings.c')])
endif
