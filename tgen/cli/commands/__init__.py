"""One module a command. The tables in `cli/app.py` list them.

All are imported for `tgen --help`, so heavy imports go inside the command's function.
"""
