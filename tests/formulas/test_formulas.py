"""Every formula as vector code: its error, its slope, its values at the extremes."""

import ctypes
from functools import cache

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.metrics import mean_tweedie_deviance

from sknn._backends.cpu.records import Layer
from sknn._compiler.jit import Kernel
from sknn._compiler.memory import address
from sknn._compiler.simd.vectors import lanes, load, store, traced
from sknn._formulas.activations import ACTIVATIONS
from sknn._formulas.losses import ELEMENTWISE_LOSSES
from sknn._formulas.optimizers import OPTIMIZERS, Step

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])

# The function, the inputs tried, and its largest relative error in units of epsilon.
ELEMENTARY = {
    "exp": (np.exp, (-80, 80), 2),
    "log": (np.log, (0, 1e30), 2),
    "tanh": (np.tanh, (-25, 25), 3),
    "expit": (special.expit, (-80, 80), 3),
    "softplus": (lambda x: np.logaddexp(x, 0), (-80, 80), 3),
}
TARGET = 1.0
SETTINGS = dict.fromkeys(ELEMENTWISE_LOSSES, 0.75)
SETTINGS |= dict.fromkeys(["poisson", "gamma", "tweedie"], (1.25, 1.375))


def _twice(function):
    return lambda x: (function(x),) * 2


def _at_target(name):
    formula, numbers = ELEMENTWISE_LOSSES[name], np.append(TARGET, SETTINGS[name])
    return lambda u: formula(u, *(n * np.ones_like(u) for n in numbers.tolist()))


FORMULAS = {
    **{("function", name): _twice(entry[0]) for name, entry in ELEMENTARY.items()},
    ("function", "ndtr"): _twice(special.ndtr),
    **{("activation", name): entry.formula for name, entry in ACTIVATIONS.items()},
    **{("loss", name): _at_target(name) for name in ELEMENTWISE_LOSSES},
}


@Kernel
def apply_formula(*key):
    formula = traced(FORMULAS[key])

    def stage(layer: Layer):
        for j in range(0, layer.width, lanes(layer.inputs)):
            value, slope = formula(load(layer.inputs + j))
            store(layer.outputs + j, value)
            store(layer.slopes + j, slope)

    return stage


# The disk cache does not watch this file for edits.
compiled = cache(apply_formula.compile)


def evaluate(kind, name, x, dtype):
    """Return a formula's two results, from the vector code."""
    table = np.ones((3, -(-len(x) // 16) * 16), dtype)
    table[0, : len(x)] = x
    layer = Layer(width=table.shape[1])
    layer.inputs, layer.outputs, layer.slopes = map(address, table)
    run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(compiled(dtype, kind, name).address)
    run(ctypes.addressof(layer))
    return table[1:, : len(x)]


def spread_over(low, high, dtype):
    """Return points that are dense both near 0 and throughout the range."""
    sizes = np.geomspace(1e-30, high, 40_000)
    x = np.concatenate([np.linspace(low, high, 40_000), sizes, -sizes, 1 + sizes])
    return x[(x > low) & (x < high)].astype(dtype)


@pytest.mark.parametrize("name", ELEMENTARY)
def test_error_bounds(name, dtype):
    function, domain, bound = ELEMENTARY[name]
    x = spread_over(*domain, dtype)
    actual, _ = evaluate("function", name, x, dtype)
    expected = function(x.astype(np.longdouble))
    assert_allclose(actual, expected, rtol=bound * np.finfo(dtype).eps)


def test_error_bound_of_the_normal_distribution(dtype):
    x = spread_over(-40, 40, dtype)
    actual, _ = evaluate("function", "ndtr", x, dtype)
    bound = {"float32": 3e-7, "float64": 3e-15}[dtype]
    assert_allclose(actual, special.ndtr(x.astype(float)), rtol=0, atol=bound)


@pytest.mark.parametrize("name", ELEMENTARY)
def test_functions_at_the_ends_of_the_format(name, dtype):
    info = np.finfo(dtype)
    edge = np.log(info.max)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        edge - 0.01,
        edge + 1,
        info.max,
        np.inf,
    ]
    x = np.array([*sizes, *np.negative(sizes), np.nan], dtype)
    actual, _ = evaluate("function", name, x, dtype)
    with np.errstate(all="ignore"):
        expected = ELEMENTARY[name][0](x)
    assert_allclose(actual, expected, rtol=4 * info.eps, atol=4 * info.tiny)


def test_tanh_is_odd_and_bounded(dtype):
    x = spread_over(0, 50, dtype)
    (above, _), (below, _) = (evaluate("function", "tanh", u, dtype) for u in (x, -x))
    assert_array_equal(above, -below)
    assert above.max() == 1


def expected_pair(kind, name, u):
    if kind == "activation":
        return [function(u) for function in reference.ACTIVATIONS[name]]
    return reference.loss_and_slope(name, u, TARGET, SETTINGS[name])


CURVES = [key for key in FORMULAS if key[0] != "function"]


@pytest.mark.parametrize(("kind", "name"), CURVES)
def test_values_and_slopes(kind, name, dtype):
    u = np.linspace(-9, 9, 500).astype(dtype).astype(float)  # misses every kink
    value, slope = evaluate(kind, name, u, dtype)
    tolerance = 20 * np.finfo(dtype).eps
    assert_allclose(value, expected_pair(kind, name, u)[0], tolerance, 5 * tolerance)
    above, below = (expected_pair(kind, name, u + step)[0] for step in (1e-5, -1e-5))
    assert_allclose(slope, (above - below) / 2e-5, tolerance + 1e-8, tolerance + 1e-8)


@pytest.mark.parametrize(("kind", "name"), CURVES)
def test_extreme_inputs_follow_the_asymptotes(kind, name, dtype):
    # A loss with a log link overflows on one side, or on both.
    sides = {"poisson": [-1], "gamma": [1], "tweedie": []}.get(name, [-1, 1])
    far = np.outer(sides, [120, 800, 1e4, 1e18]).ravel()
    u = np.array(far, dtype).astype(float)
    value, slope = evaluate(kind, name, u, dtype)
    with np.errstate(all="ignore"):
        expected_value, expected_slope = expected_pair(kind, name, u)
    if name == "softplus":  # the textbook form overflows
        expected_value = np.maximum(u, 0)
    assert_allclose(value, expected_value, 1e-6, 1e-30)
    assert_allclose(slope, expected_slope, 1e-6, 1e-30)
    assert np.isnan(evaluate(kind, name, [np.nan], dtype)[0, 0])


@pytest.mark.parametrize(("name", "power"), [("gamma", 2), ("tweedie", 1.3)])
def test_deviances_are_half_of_scikit_learns(name, power, dtype):
    u, y = np.random.default_rng(0).normal(size=(2, 100)).astype(dtype)
    y = np.exp(y) * ((y > 0) | (name == "gamma"))
    losses, _ = ELEMENTWISE_LOSSES[name](u, y, 1, power)
    expected = mean_tweedie_deviance(y, np.exp(u), power=power)
    assert_allclose(2 * losses.mean(), expected, rtol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["adam", "momentum", "nesterov"])
def test_a_dead_unit_never_turns_subnormal(name, dtype):
    step = Step(0.1, 1.0, 1.0, 1.0, 0.5, 0.5, 1e-3)
    state = np.full((3, 1), 0.5, dtype)
    for _ in range(3000):
        state = OPTIMIZERS[name].update(state[0], 0, *state[1:], *step)
        sizes = np.abs(state)
        assert ((sizes == 0) | (sizes >= np.finfo(dtype).tiny)).all()
    assert state[0].dtype == dtype
