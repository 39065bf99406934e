"""Explaining a guest: fault reports, dumps, traces and a look inside a binary."""
