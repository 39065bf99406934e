"""`distance(A, B)`: which landmarks or entities the names stand for, and how far apart things are.

`clauses.py` splits a condition up, `solver.py` tries things for its names, each `Probe` looks
outwards from one of them, and the `Survey` reads the land.
"""
