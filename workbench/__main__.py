"""`python -m workbench`: every command that needs no window."""

from workbench.cli import main

main()
