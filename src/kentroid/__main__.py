from kentroid.cli.main import main

main()
