"""Benchmarks: `race` against the peers, `sweep` of untuned shapes, `suite` for asv."""
