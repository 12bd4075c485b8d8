from treadle.ui.cli.main import main

main()
