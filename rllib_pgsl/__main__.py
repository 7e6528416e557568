from rllib_pgsl.cli import main

main()
