"""Explaining a guest: fault reports, disassembly and debug dumps."""
