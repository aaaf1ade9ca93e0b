dispatch_sources = files(
  'context.cpp', 'error.cpp', 'execute.cpp', 'features.cpp', 'host_cpu.cpp', 'thread_pool.cpp', 'tiers.cpp',
  'os/linux/cpu.cpp', 'os/linux/files.cpp', 'os/linux/memory.cpp', 'os/linux/process.cpp',
  'os/linux/system_files.cpp', 'os/linux/threads.cpp',
)
rows = []
foreach name, row : tier_rows
  rows += row
endforeach
tier_list_values = {'DECLARATIONS': '\n'.join(table_declarations), 'ROWS': '\n'.join(rows)}
tier_list = configure_file(
  input: 'tier_list.cpp.in',
  output: 'tier_list.cpp',
  configuration: tier_list_values,
)
