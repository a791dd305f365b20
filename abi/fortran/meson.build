# libmpifort_abi, mpif.h and the two modules. The .cpp files here are units of libmpi_abi.

fortran_sources = custom_target('fortran', output: ['shim.cpp', 'modules.f90', 'mpif.h'],
                                depend_files: bindings_inputs + files('mpif.h.in', 'modules.f90.in'),
                                command: [bindings, '@OUTDIR@', 'fortran'], env: bindings_environment,
                                install: true, install_dir: [false, false, get_option('includedir')])

# Meson's own Fortran support cannot mix gfortran with Clang's link-time optimisation, nor install a module.
fortran_modules = custom_target('fortran_modules', input: fortran_sources[1],
                                output: ['modules.o', 'mpi.mod', 'mpi_f08.mod'],
                                command: [gfortran, '-O2', '-fPIC', '-ffree-line-length-none', '-J@OUTDIR@', '-c',
                                          '@INPUT@', '-o', '@OUTPUT0@'],
                                install: true, install_dir: [false, get_option('includedir'), get_option('includedir')])

fortran_exports = meson.current_source_dir() / 'exports.map'
fortran_library = {'sources': [fortran_sources[0], fortran_modules[0]], 'include_directories': include_directories('.'),
                   'cpp_args': ['-Wno-unused-parameter', '-fno-plt', '-fno-unroll-loops'],
                   'link_args': '-Wl,--version-script=' + fortran_exports, 'link_depends': fortran_exports}
