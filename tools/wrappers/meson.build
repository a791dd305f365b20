# An installed wrapper finds each folder by its path from the wrapper's own.
folders = {}
foreach key, folder : installed_folders
  folders += {key: run_command(relative_path, get_option('prefix') / get_option('bindir'),
                               get_option('prefix') / folder, check: true).stdout().strip()}
endforeach
foreach name, values : wrappers
  configure_file(input: 'wrapper.in', output: name, configuration: values + folders,
                 install_dir: get_option('bindir'))
endforeach
install_symlink('mpic++', pointing_to: 'mpicxx', install_dir: get_option('bindir'))
foreach name : gfortran.found() ? ['mpif77', 'mpif90'] : []
  install_symlink(name, pointing_to: 'mpifort', install_dir: get_option('bindir'))
endforeach
