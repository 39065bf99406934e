"""A process that comes from a dump: its memory, its thread, and the services that it gets."""
