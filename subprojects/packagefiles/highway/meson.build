project('highway', 'cpp')

dep = declare_dependency(include_directories: include_directories('.', is_system: true))
