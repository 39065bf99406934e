"""What is Cube World's own: its zone in memory, its entities, and how its walls are built."""
