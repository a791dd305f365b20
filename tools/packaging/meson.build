# The files through which pkg-config and CMake find an installed Belay. Each locates the rest from its own place.

prefix = get_option('prefix')
pkgconfig_folder = get_option('libdir') / 'pkgconfig'
cmake_folder = get_option('libdir') / 'cmake/belay'
places = {'version': meson.project_version(), 'interfaces': ' '.join(public_interfaces)}
foreach key, folder : installed_folders + {'bindir': get_option('bindir')}
  places += {key: run_command(relative_path, prefix, prefix / folder, check: true).stdout().strip()}
endforeach

packages = {'belay': {'libraries': '-lmpi_abi', 'flags': ''}}
aliases = {'mpi': 'belay', 'mpi-c': 'belay', 'mpi-cxx': 'belay'}
if gfortran.found()
  packages += {'belay-fort': {'libraries': '-lmpifort_abi -lmpi_abi', 'flags': '-fallow-argument-mismatch'}}
  aliases += {'mpi-fort': 'belay-fort'}
endif
way_up = run_command(relative_path, prefix / pkgconfig_folder, prefix, check: true).stdout().strip()
foreach name, values : packages
  configure_file(input: 'belay.pc.in', output: name + '.pc', install_dir: pkgconfig_folder,
                 configuration: places + values + {'prefix': way_up})
endforeach
foreach alias, name : aliases
  install_symlink(alias + '.pc', pointing_to: name + '.pc', install_dir: pkgconfig_folder)
endforeach

way_up = run_command(relative_path, prefix / cmake_folder, prefix, check: true).stdout().strip()
configure_file(input: 'belayConfig.cmake.in', output: 'belayConfig.cmake', install_dir: cmake_folder,
               configuration: places + {'prefix': way_up})
import('cmake').write_basic_package_version_file(name: 'belay', version: meson.project_version(),
                                                 compatibility: 'SameMinorVersion', install_dir: cmake_folder)
