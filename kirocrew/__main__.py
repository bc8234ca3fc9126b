"""`python -m kirocrew` is the `kirocrew` command."""

from kirocrew.cli import main

main()
