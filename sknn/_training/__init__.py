"""The learner, and its solvers: randomness, epochs, stopping and L-BFGS."""
