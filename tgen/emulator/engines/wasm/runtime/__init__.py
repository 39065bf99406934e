"""Compiling translated code, and the memory and tables that it runs with."""
