"""`tgen capture`: running a game on Linux, and dumping it at a breakpoint."""
