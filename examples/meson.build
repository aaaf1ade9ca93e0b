executable(
  'resnet18', 'resnet18.cpp', 'photo.cpp',
  cpp_args: exact_args,
  dependencies: [lanewise_dep, json],
  override_options: tool_options,
)
