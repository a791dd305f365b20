# Generates mpi.h and each chapter's entry points from the table.

bindings = [python, '-B', '-m', 'bindings', meson.current_source_dir()]
bindings_environment = {'PYTHONPATH': meson.project_source_root() / 'tools'}
chapters = run_command(bindings, env: bindings_environment, check: true).stdout().split()

bindings_inputs = files('mpi.h.in', 'table/constants.txt', 'table/kinds.txt', 'fortran/twins.cpp')
foreach name : ['__main__', 'entries', 'fortran', 'header', 'interfaces', 'shim', 'table', 'twins']
  bindings_inputs += files('../tools/bindings' / name + '.py')
endforeach
bindings_outputs = ['mpi.h', 'procedures.txt', 'fortran.twins.entries.cpp']
install_dirs = [get_option('includedir'), false, false]
foreach chapter : chapters
  bindings_inputs += files('table' / chapter + '.txt')
  foreach source : [chapter + '.cpp', 'checked' / chapter + '.cpp']
    if fs.exists(source)
      bindings_inputs += files(source)
    endif
  endforeach
  bindings_outputs += chapter + '.entries.cpp'
  install_dirs += false
endforeach

generated = custom_target('bindings', output: bindings_outputs, depend_files: bindings_inputs,
                          command: [bindings, '@OUTDIR@'], env: bindings_environment,
                          install: true, install_dir: install_dirs)
mpi_header = declare_dependency(sources: generated[0], include_directories: include_directories('.'))
procedure_list = generated[1]
entry_points = {'fortran.twins': generated[2]}  # chapter -> its generated source
foreach index : range(chapters.length())
  entry_points += {chapters[index]: generated[index + 3]}
endforeach
