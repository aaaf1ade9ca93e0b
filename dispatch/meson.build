dispatch_sources = files('context.cpp', 'error.cpp', 'execute.cpp', 'thread_pool.cpp')
cold_sources += files('features.cpp', 'host_cpu.cpp', 'tiers.cpp', 'os/files.cpp')
if is_windows
  cold_sources += files(
    'os/windows/cpu.cpp', 'os/windows/files.cpp', 'os/windows/memory.cpp', 'os/windows/process.cpp',
    'os/windows/threads.cpp', 'os/windows/wide_path.cpp',
  )
else
  cold_sources += files('os/posix/files.cpp', 'os/posix/memory.cpp', 'os/posix/process.cpp', 'os/posix/threads.cpp')
  if is_macos
    cold_sources += files('os/macos/cpu.cpp', 'os/macos/process.cpp', 'os/macos/sysctl.cpp')
  else
    cold_sources += files('os/linux/cpu.cpp', 'os/linux/process.cpp', 'os/linux/system_files.cpp')
  endif
endif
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
