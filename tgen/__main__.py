from tgen.cli import main

main()
