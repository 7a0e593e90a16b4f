from jaxnlp.cli import main

main()
