project('utfcpp', 'cpp')

dep = declare_dependency(include_directories: include_directories('source', is_system: true))
