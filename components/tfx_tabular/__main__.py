from tfx_tabular.cli.main import main

main()
