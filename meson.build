project(
  'belay',
  'cpp',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0.1',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2', 'b_lto=true', 'b_lto_mode=thin',
                    'libdir=lib'],
)

cpp = meson.get_compiler('cpp')
oldest = {'clang': '19', 'gcc': '16'}.get(cpp.get_id(), '')
if oldest == '' or cpp.version().version_compare('<' + oldest)
  error('@0@ @1@ cannot build C++20 modules well enough. Use Clang 19+ or GCC 16+: CXX=clang++-19 meson setup build'
        .format(cpp.get_id(), cpp.version()))
endif

# A subproject gets the standard of the project above it.
if not get_option('cpp_std').contains('++2')
  error('Belay needs C++20 or later. Put cpp_std=c++20 in the default_options of your project.')
endif

python = find_program('python3')
fs = import('fs')

fmt = dependency('fmt', include_type: 'system')
range_v3 = dependency('range-v3', include_type: 'system')
hwloc = dependency('hwloc', version: '>=2.1', include_type: 'system')
# Only their headers are built in: the libraries themselves are loaded when a job first needs them.
pmix = dependency('pmix', include_type: 'system').partial_dependency(compile_args: true, includes: true)
libfabric = dependency('libfabric', version: '>=1.17').partial_dependency(compile_args: true, includes: true)
libdw = dependency('libdw').partial_dependency(compile_args: true, includes: true)
unit_dependencies = [fmt, range_v3, hwloc, libfabric, libdw]

add_project_arguments('-DBELAY_VERSION="@0@"'.format(meson.project_version()), '-fno-semantic-interposition',
                      '-ffunction-sections', '-Wno-missing-field-initializers',
                      cpp.get_id() == 'gcc' ? '-Wno-attributes=clang::' : [], language: 'cpp')
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

subdir('abi')
subdir('tools/standard_headers')

# Each unit is a static library of its own. A stamp header follows each interface, and importers
# include the stamp, so an edit rebuilds exactly its dependants.
interfaces = {}  # module name -> what an importer depends on
imports_of = {}  # source path -> the interfaces that it imports
engine_units = []
abi_units = []
scan = run_command(python, files('tools/scan_imports.py'), meson.current_source_dir(), check: true)
foreach line : scan.stdout().strip().split('\n')
  fields = line.split(':')
  path = fields[0]
  module = fields[1]
  fs.read(path)  # Makes Meson scan again when the file changes.

  imports = [standard_headers]
  foreach name : fields[2].split()
    imports += interfaces[name]
  endforeach
  imports_of += {path: imports}
  if not (path.startswith('modules/') or path.startswith('abi/'))
    continue
  endif

  if cpp.get_id() == 'clang'
    import_args = ['-fprebuilt-module-path=' + meson.current_build_dir()]
    export_args = ['-xc++-module', '-fmodule-output=' + meson.current_build_dir() / module + '.pcm',
                   cpp.version().version_compare('<20') ? '-fexperimental-modules-reduced-bmi' : '-fmodules-reduced-bmi']
  else
    import_args = ['-fmodules', '-Mno-modules']
    export_args = import_args
  endif
  unit = static_library(path.underscorify(), path, pic: true, cpp_args: module == '' ? [] : export_args,
                        dependencies: [unit_dependencies, imports, path.startswith('modules/job/') ? pmix : [],
                                       path.startswith('abi/') ? mpi_header : []])
  if module != ''
    stamp = custom_target(output: module + '.stamp.h', input: unit, command: ['touch', '@OUTPUT@'])
    # The path is relative, or Ninja would not know the file in the compiler's dependency list for the stamp.
    interfaces += {module: declare_dependency(sources: stamp,
                                              compile_args: import_args + ['-imacros' + module + '.stamp.h'])}
  endif
  if path.startswith('abi/')
    abi_units += unit.extract_all_objects(recursive: false)
  else
    engine_units += unit.extract_all_objects(recursive: false)
  endif
endforeach

foreach chapter, source : entry_points
  imports = [standard_headers, interfaces['belay.abi'], interfaces['belay.abi.handles'],
             interfaces.get('belay.abi.' + chapter, []), interfaces.get('belay.abi.checked.' + chapter, [])]
  # C lets a caller pass any int for an enumeration, and only the tool interface has those.
  entry_args = ['-Wno-unused-parameter', chapter == 'tool' ? '-fno-sanitize=enum' : []]
  abi_units += static_library(chapter + '_entries', source, pic: true, cpp_args: entry_args,
                              dependencies: [mpi_header, imports]).extract_all_objects(recursive: false)
endforeach

exports = meson.current_source_dir() / 'abi/exports.map'
libmpi = shared_library('mpi_abi', objects: engine_units + abi_units, dependencies: unit_dependencies,
                        link_args: ['-Wl,--version-script=' + exports],
                        link_depends: exports, link_language: 'cpp', soversion: '1', install: true)
mpi = declare_dependency(link_with: libmpi, dependencies: mpi_header)
meson.override_dependency('belay', declare_dependency(dependencies: [mpi, standard_headers, interfaces['belay']]))

gfortran = find_program('gfortran', version: '>=10', required: get_option('fortran'))
if gfortran.found()
  subdir('abi/fortran')
  # It is made here, to lie beside libmpi_abi in the build folder too.
  libmpifort = shared_library('mpifort_abi', kwargs: fortran_library, dependencies: mpi, soversion: '1',
                              override_options: ['b_lto=false'], install: true, install_rpath: '$ORIGIN')
endif

subdir('tools')
if get_option('tests') and not meson.is_subproject()
  subdir('tests')
endif
