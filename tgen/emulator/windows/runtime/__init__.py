"""The host's half of the C runtime. The rest is guest code, in binaries/runtime/."""
