from kinodex.cli import main

main()
