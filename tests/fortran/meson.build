# The Fortran interfaces, through the wrappers. What those build could not load a library that needs a sanitizer.

if gfortran.found() and get_option('b_sanitize') == 'none'
  test('fortran', find_program('programs.py'), suite: 'fortran', timeout: 180, priority: 1,
       depends: [libmpifort, mpiexec], args: meson.project_build_root())
endif
