"""Training runs, in standardized units: randomness, epochs, stopping and L-BFGS."""
