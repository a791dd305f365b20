project('doctest', version: '2.4.12')
meson.override_dependency('doctest', declare_dependency(include_directories: '.'))
