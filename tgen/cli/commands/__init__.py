"""One module a command, each with `register(app)`.

All are imported for `tgen --help`, so heavy imports go inside the command's function.
"""
