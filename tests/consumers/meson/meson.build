project('consumer', 'c')

executable('dense', 'dense.c', dependencies: dependency('lanewise', fallback: 'lanewise'))
