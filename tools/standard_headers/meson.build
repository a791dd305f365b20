# Clang would otherwise keep a copy of the standard headers in every compiled interface, and merge the
# copies in every importer, which takes ten times as long as all the rest. So they are compiled once, as
# a header module, and Clang turns each #include of one into an import of that.

standard_headers = declare_dependency()
if cpp.get_id() != 'clang'
  subdir_done()
endif

compiler = [cpp.cmd_array(), '-xc++', '-std=' + get_option('cpp_std'), get_option('cpp_args')]
foreach word : run_command(compiler, '-M', '-include', 'version', '/dev/null', check: true).stdout().split()
  if word.endswith('/version')
    folder = fs.parent(word)
  endif
endforeach

declarations = []
foreach name : '''algorithm array atomic bit cctype cerrno charconv chrono climits cmath complex concepts coroutine
    cstddef cstdint cstdio cstdlib cstring ctime deque exception forward_list functional initializer_list iterator
    limits list map memory new numeric optional random ranges set source_location span stdexcept string string_view
    system_error thread tuple type_traits unordered_map utility variant vector'''.split()
  declarations += 'header "@0@"'.format(folder / name)
endforeach
map_file = configure_file(input: 'standard.modulemap.in', output: 'standard.modulemap',
                          configuration: {'headers': '\n  '.join(declarations)})

map = meson.current_build_dir() / 'standard.modulemap'
modules_args = ['-fmodules', '-fno-implicit-modules', '-fno-implicit-module-maps', '-fmodule-map-file=' + map]
compiled = custom_target(output: 'standard.pcm', depfile: 'standard.d', depend_files: map_file, command: [
  compiler, modules_args, '-O2', '-fPIC', '-D_FILE_OFFSET_BITS=64',
  get_option('b_sanitize') == 'none' ? [] : '-fsanitize=' + get_option('b_sanitize'),
  '-Xclang', '-emit-module', '-fmodule-name=standard', '-MD', '-MF', '@DEPFILE@', '-c', map, '-o', '@OUTPUT@'])
stamp = custom_target(output: 'standard.stamp.h', input: compiled, command: ['touch', '@OUTPUT@'])
standard_headers = declare_dependency(sources: stamp, compile_args: modules_args + [
  '-fmodule-file=' + compiled.full_path(), '-imacrosstandard.stamp.h',
  '-Wno-modules-ambiguous-internal-linkage'])  # the C library's static inline functions
