"""`python -m jhz` is the `jhz` command."""

from jhz.cli import main

main()
