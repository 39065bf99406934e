"""Architectures: pointer widths, registers and calling conventions. They know no system."""
