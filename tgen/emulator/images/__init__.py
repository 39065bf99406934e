"""The files that a guest is made from, read into plain values."""
