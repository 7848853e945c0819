"""The functions and classes behind the public names of `workbench`."""
