from malsieve.cli.main import main

main()
