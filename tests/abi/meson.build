lives = executable('lives', 'lives.c', dependencies: mpi, override_options: ['c_std=c99', 'b_lto=false'])
foreach part : ['Interface', 'Lives']
  test('library-' + part.to_lower(), find_program('library.py'), suite: 'abi', timeout: 120,
       args: [mpiexec, lives, libmpi, generated[0], procedure_list, part])
endforeach

test('every_procedure', find_program('every_procedure.py'), suite: 'abi', timeout: 150,
     args: [mpiexec, ranks, lives, generated[0], procedure_list])

calls = executable('calls', 'calls.c', dependencies: [mpi, dependency('dl')], override_options: ['b_lto=false'])
test('bad_arguments', find_program('bad_arguments.py'), suite: 'abi', timeout: 90, args: [calls, generated[0]])
