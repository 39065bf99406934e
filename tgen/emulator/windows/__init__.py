"""A Windows process: the loader, its own calls, and the C runtime's half on the host."""
