"""From Python to machine code: tracing formulas, SIMD types, kernels, their cache."""
