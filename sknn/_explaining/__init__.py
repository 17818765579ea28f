"""What a fitted model makes of its inputs: gradients, contributions and importances."""
