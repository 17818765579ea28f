"""The rule by which a training loss has stopped improving."""


def track_loss(
    loss: float, best_loss: float, bad_epochs: int, tol: float
) -> tuple[float, int]:
    """Return the lowest loss and the epochs in a row without a gain, after one more.

    A backend may run this between epochs, so it is scalar Python that Numba compiles.
    """
    bad_epochs = 0 if loss <= best_loss - tol else bad_epochs + 1
    return (loss if loss < best_loss else best_loss), bad_epochs
