"""What runs guest code: the protocol, the table of engines, and a folder for each."""
