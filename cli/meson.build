cli_commands = declare_dependency(
  link_with: static_library(
    'commands', 'bench.cpp', 'check.cpp', 'info.cpp',
    dependencies: [bench_dep, headers['cli11'], json],
    cpp_args: exact_args,
    override_options: tool_options,
  ),
  dependencies: [bench_dep, headers['cli11']],
)

cli_link_args = get_option('static_cli') and is_linux ? ['-static'] : []
cli_link_args += is_windows ? ['-municode'] : []  # For wmain.

# The library is linked in, so the command runs wherever it is copied.
lanewise_cli = executable(
  'lanewise', 'main.cpp',
  dependencies: [cli_commands, threads],
  cpp_args: exact_args,
  link_with: lanewise_static,
  link_args: cli_link_args,
  override_options: tool_options,
  install: true,
  install_tag: 'bin',
)

if has_peers
  lanewise_peers = executable(
    'lanewise-peers', 'peers_main.cpp',
    dependencies: [cli_commands, peers_dep, threads],
    link_with: lanewise_static,
    override_options: tool_options,
  )
endif
