# The Fortran interfaces, through the wrappers. What those build could not load a library that needs a sanitizer.

if gfortran.found() and get_option('b_sanitize') == 'none'
  test('fortran', find_program('programs.py'), suite: 'fortran', timeout: 480, priority: 1,
       depends: [libmpifort, mpiexec], args: meson.project_build_root(), env: with_helpers)
endif

# The test compiles this with mpicxx. It is here so that the linter knows its flags.
static_library('mixed_fortran', 'mixed.cpp', dependencies: [imports_of['tests/fortran/mixed.cpp'], mpi_header],
               override_options: quickly + ['b_lto=false'])
