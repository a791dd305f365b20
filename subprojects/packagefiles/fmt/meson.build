project('fmt', 'cpp', version: '12.0.0')
fmt = static_library('fmt', 'src/format.cc', include_directories: 'include', pic: true)
meson.override_dependency('fmt', declare_dependency(include_directories: 'include', link_with: fmt))
