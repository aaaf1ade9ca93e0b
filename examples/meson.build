executable(
  'resnet18', 'resnet18.cpp', 'photo.cpp',
  cpp_args: exact_args,
  dependencies: [lanewise_dep, json],
  override_options: tool_options,
)
foreach name : ['wrapper', 'parallel_for']
  executable(name, name + '.cpp', dependencies: lanewise_dep, override_options: tool_options)
endforeach
