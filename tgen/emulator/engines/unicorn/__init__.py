"""Emulation on any host: the engine that boots, dumps and traces."""
