# Loading libstdc++ would take as long as all the rest of a small job's launch.
mpiexec = executable('mpiexec', 'mpiexec/main.cpp', link_args: ['-static-libstdc++', '-static-libgcc'], install: true)
install_symlink('mpirun', pointing_to: 'mpiexec', install_dir: get_option('bindir'))
