"""Running tasks in processes, and the one event loop that waits for them."""
