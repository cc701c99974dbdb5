from inpp.cli.main import main

main()
