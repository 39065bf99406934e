"""The cost of ten times the work. Run `python -m benchmarks.scaling`."""
