"""The one corner that emits LLVM IR: pointers, vectors, the register tile, atomics."""
