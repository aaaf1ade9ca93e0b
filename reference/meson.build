reference_dep = declare_dependency(
  link_with: static_library(
    'reference',
    'activation_problem.cpp', 'axis_problem.cpp', 'byte_problem.cpp', 'compressed_weights.cpp', 'formula_problem.cpp',
    'gradient_problem.cpp', 'layer_case.cpp', 'layer_problem.cpp', 'matmul_problem.cpp', 'problem.cpp', 'quantized_problem.cpp',
    'random_cases.cpp', 'precision.cpp', 'strided_tensor.cpp', 'tensor_problem.cpp', 'workloads.cpp',
    cpp_args: exact_args,
    include_directories: [public_include, root_include],
    implicit_include_directories: false,
    override_options: tool_options,
  ),
  include_directories: [public_include, root_include],
)
