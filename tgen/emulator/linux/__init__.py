"""A Linux process: the system calls that are served to a dump."""
