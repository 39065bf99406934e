"""From the bytes of a guest function to the text of a WebAssembly one."""
