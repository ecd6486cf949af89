"""`python -m trawl`."""

from trawl.cli.main import main

main()
