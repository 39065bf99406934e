"""Explaining a guest: fault reports, dumps, traces and inspection."""
