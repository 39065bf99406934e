"""What each instruction does, a family to a file."""
