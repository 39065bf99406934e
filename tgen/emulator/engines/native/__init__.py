"""The real CPU, on x86-64 Linux."""
