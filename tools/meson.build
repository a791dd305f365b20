# Loading libstdc++ would take as long as all the rest of a small job's launch.
mpiexec = executable('mpiexec', 'mpiexec/main.cpp', dependencies: hwloc.partial_dependency(compile_args: true),
                     link_args: ['-static-libstdc++', '-static-libgcc'], install: true)
install_symlink('mpirun', pointing_to: 'mpiexec', install_dir: get_option('bindir'))

# The wrappers compile the public interfaces with the user's flags, so their sources are installed.
shared_folder = get_option('datadir') / 'belay'
public_interfaces = run_command(python, files('scan_imports.py'), meson.project_source_root(), '--public',
                                check: true).stdout().split()
foreach interface : public_interfaces
  path = 'modules' / interface.split(':')[1]
  install_data('..' / path, install_dir: shared_folder / fs.parent(path))
endforeach
install_data('wrappers/interfaces.sh', install_dir: shared_folder)

wrappers = {}  # name -> the values that it has wherever it is
foreach name, facts : {'mpicc': ['c', 'C', 'CC', 'cc'], 'mpicxx': ['cpp', 'C++', 'CXX', 'c++']}
  wrappers += {name: {'compiler': meson.get_compiler(facts[0]).cmd_array()[-1], 'language': facts[1],
                      'variable': facts[2], 'system_compiler': facts[3], 'version': meson.project_version(),
                      'interfaces': ' '.join(public_interfaces), 'libraries': 'mpi_abi'}}
endforeach
if gfortran.found()
  # Only the compiler that wrote a module is sure to read it.
  wrappers += {'mpifort': wrappers['mpicc'] + {'compiler': 'gfortran', 'system_compiler': gfortran.full_path(),
                                               'language': 'Fortran', 'variable': 'FC',
                                               'libraries': 'mpifort_abi mpi_abi'}}
endif

# These work in the build folder. Those in wrappers/ are for installing.
foreach name, values : wrappers
  configure_file(input: 'wrappers/wrapper.in', output: name, configuration: values + {
    'includedir': name == 'mpifort' ? '../abi/fortran' : '../abi', 'libdir': '..',
    'modulesdir': meson.project_source_root() / 'modules',
    'scriptsdir': meson.current_source_dir() / 'wrappers'})
endforeach
subdir('wrappers')
