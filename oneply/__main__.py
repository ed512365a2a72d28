from oneply.cli.main import main

main()
