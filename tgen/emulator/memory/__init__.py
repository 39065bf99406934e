"""A guest's memory as the host keeps it: regions, their bytes, and what is allocated."""
