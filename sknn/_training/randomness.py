"""A fit's generator and its initial weights, which give scikit-learn's numbers."""

import math
import threading
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from sknn._backends.interface import Network
from sknn._formulas.activations import ACTIVATIONS
from sknn._host.shuffles import fill_uniform
from sknn._training.config import Config

# NumPy draws fewer weights than this in a few milliseconds.
WORTH_A_KERNEL = 2**20


class _Spare(threading.local):
    """Seeding a generator again takes a tenth of the time of making one."""

    def __init__(self) -> None:
        self.generator = np.random.RandomState(0)


_spare = _Spare()


def generator_for(random_state: Any) -> np.random.RandomState:
    """Return the generator that scikit-learn would use. It is for brief use only."""
    if not isinstance(random_state, Integral):
        return check_random_state(random_state)
    _spare.generator.seed(int(random_state))
    return _spare.generator


def draw_parameters(
    network: Network, config: Config, generator: np.random.RandomState
) -> np.ndarray:
    """Draw flat, uniform weights after Glorot and Bengio (2010)."""
    parameters, names = np.empty(network.n_parameters, network.dtype), config.activation
    # As in scikit-learn, the output layer is drawn as the layer before it is.
    names = (names,) if isinstance(names, str) else names or ("identity",)
    for index, layer in enumerate(network.split(parameters)):
        weights, bias = layer[1:], layer[0]
        factor = ACTIVATIONS[names[min(index, len(names) - 1)]].glorot_factor
        bound = math.sqrt(factor / sum(weights.shape))
        for part in (weights, bias):
            _draw_uniform(part, bound, generator)
    return parameters


def _draw_uniform(
    values: np.ndarray, bound: float, generator: np.random.RandomState
) -> None:
    if values.size < WORTH_A_KERNEL or not _is_twister(generator):
        values[...] = generator.uniform(-bound, bound, values.shape)
        return
    taken = state_of(generator)
    fill_uniform(values, bound, words := taken.copy())
    catch_up(generator, taken, words)


def _is_twister(generator: np.random.RandomState) -> bool:
    return generator.get_state(legacy=False)["bit_generator"] == "MT19937"


def state_of(generator: np.random.RandomState) -> np.ndarray:
    """Return a generator's state as the plain array that the compiled shuffle takes."""
    state = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return state_of(np.random.RandomState(generator.randint(2**31)))
    return np.append(state["state"]["key"], np.uint32(state["state"]["pos"]))


def generator_of(words: np.ndarray) -> np.random.RandomState:
    generator = _spare.generator
    generator.set_state(("MT19937", words[:-1], int(words[-1]), 0, 0.0))
    return generator


def catch_up(
    generator: np.random.RandomState, taken: np.ndarray, words: np.ndarray
) -> None:
    """Move a caller's generator past our shuffles, unless another user has moved it."""
    if np.array_equal(state_of(generator), taken):
        state = generator.get_state(legacy=False)
        state["state"] = {"key": words[:-1], "pos": int(words[-1])}
        generator.set_state(state)
