"""x86 translated to WebAssembly, which wasmtime compiles: near the CPU's speed, on any host."""
