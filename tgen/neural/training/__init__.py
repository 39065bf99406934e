"""Teaching the network to imitate the simulator. Needs the `train` extra."""
