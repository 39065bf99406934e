"""Mistakes that can be found in a profile before anything runs."""
