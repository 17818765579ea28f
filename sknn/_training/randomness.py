"""Every random draw of a fit, in the order that gives scikit-learn's numbers."""

import math

import numpy as np
from sklearn.model_selection import train_test_split

from sknn._backends.interface import Network
from sknn._formulas.activations import ACTIVATIONS


def draw_parameters(
    network: Network, generator: np.random.RandomState, out: np.ndarray
) -> None:
    """Draw uniform weights after Glorot and Bengio (2010), into a flat array."""
    for index, layer in enumerate(network.split(out)):
        # The output layer follows the last hidden one, as in scikit-learn.
        hidden = network.layers[max(min(index, len(network.layers) - 2), 0)]
        factor = ACTIVATIONS[hidden.activation].glorot_factor
        weights, bias = layer[1:], layer[0]
        bound = math.sqrt(factor / sum(weights.shape))
        for part in (weights, bias):
            part[...] = generator.uniform(-bound, bound, part.shape)


def check_split(n_rows: int, fraction: float, strata: np.ndarray | None) -> None:
    n_held_out = math.ceil(fraction * n_rows)
    if n_held_out == 1 and strata is not None:
        # This fails with a better message: it names a class that is too rare.
        hold_out(n_rows, fraction, strata, np.random.RandomState(0))
    if not 2 <= n_held_out < n_rows:
        raise ValueError(
            f"The validation set is too {'small' if n_held_out < 2 else 'large'}: "
            f"validation_fraction={fraction} of {n_rows} rows holds out {n_held_out}. "
            "A score needs 2 rows, and training needs 1."
        )


def hold_out(
    n_rows: int,
    fraction: float,
    strata: np.ndarray | None,
    generator: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training rows and the validation rows."""
    training, validation = train_test_split(
        np.arange(n_rows, dtype=np.int64),
        test_size=fraction,
        stratify=strata,
        random_state=generator,
    )
    return training, validation


def stream_of(generator: np.random.RandomState) -> np.ndarray:
    """Return a generator's state as the plain array that the compiled shuffle takes."""
    state = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return stream_of(np.random.RandomState(generator.randint(2**31)))
    return np.append(state["state"]["key"], np.uint32(state["state"]["pos"]))


def generator_of(stream: np.ndarray) -> np.random.RandomState:
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", stream[:-1], int(stream[-1]), 0, 0.0))
    return generator


def catch_up(
    generator: np.random.RandomState, taken: np.ndarray, stream: np.ndarray
) -> None:
    """Move a caller's generator past our shuffles, unless another user has moved it."""
    if np.array_equal(stream_of(generator), taken):
        state = generator.get_state(legacy=False)
        state["state"] = {"key": stream[:-1], "pos": int(stream[-1])}
        generator.set_state(state)
