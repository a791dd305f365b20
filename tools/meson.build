# Loading libstdc++ would take as long as all the rest of a small job's launch.
mpiexec = executable('mpiexec', 'mpiexec/main.cpp', dependencies: hwloc.partial_dependency(compile_args: true),
                     link_args: ['-static-libstdc++', '-static-libgcc'], install: true)
install_symlink('mpirun', pointing_to: 'mpiexec', install_dir: get_option('bindir'))
meson.override_find_program('mpiexec', mpiexec)

help2man = find_program('help2man', required: false)
if help2man.found()
  manual_folder = get_option('mandir') / 'man1'
  man_page = custom_target(input: 'mpiexec/manual.h2m', output: 'mpiexec.1', install: true, install_dir: manual_folder,
                           command: [help2man, '--no-info', '--include', '@INPUT@', '--output', '@OUTPUT@', mpiexec])
  install_symlink('mpirun.1', pointing_to: 'mpiexec.1', install_dir: manual_folder)
endif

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
                      'variable': facts[2], 'option': facts[2].to_lower(),
                      'system_compiler': facts[3], 'version': meson.project_version(),
                      'interfaces': ' '.join(public_interfaces), 'libraries': 'mpi_abi'}}
endforeach
if gfortran.found()
  # Only the compiler that wrote a module is sure to read it.
  wrappers += {'mpifort': wrappers['mpicc'] + {'compiler': 'gfortran', 'system_compiler': gfortran.full_path(),
                                               'language': 'Fortran', 'variable': 'FC', 'option': 'fc',
                                               'libraries': 'mpifort_abi mpi_abi'}}
endif

# These work in the build folder. Those in wrappers/ are for installing.
foreach name, values : wrappers
  configure_file(input: 'wrappers/wrapper.in', output: name, configuration: values + {
    'includedir': name == 'mpifort' ? '../abi/fortran' : '../abi', 'libdir': '..',
    'modulesdir': meson.project_source_root() / 'modules',
    'scriptsdir': meson.current_source_dir() / 'wrappers'})
endforeach

installed_folders = {'includedir': get_option('includedir'), 'libdir': get_option('libdir'),
                     'modulesdir': shared_folder / 'modules', 'scriptsdir': shared_folder}
relative_path = ['realpath', '-ms', '--relative-to']
subdir('wrappers')
subdir('packaging')
