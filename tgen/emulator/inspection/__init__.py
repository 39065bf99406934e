"""Looking into a binary: what it holds, and which imports it calls as it runs."""
