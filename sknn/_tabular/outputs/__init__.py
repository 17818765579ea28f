"""From y to what an ensemble learns, and from its outputs to what users get."""
