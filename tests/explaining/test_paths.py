"""The integration along paths, against functions whose integrals are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sknn._explaining import paths


def separable(curve, slope, calls=None):
    """Return the sum of a curve over the inputs, whose parts are known exactly."""

    def function(points):
        if calls is not None:
            calls.append(len(points))
        return curve(points).sum(axis=1, keepdims=True), slope(points)[:, np.newaxis]

    return function


CURVES = {
    "smooth": (np.sin, np.cos),
    "kinked": (lambda x: abs(x - 0.3), lambda x: np.sign(x - 0.3)),
    "flat far out": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
}


@pytest.mark.parametrize("spread", [np.ones(1), None], ids=["known", "unknown"])
@pytest.mark.parametrize("name", CURVES)
def test_each_part_is_within_the_tolerance(name, spread):
    curve, _ = CURVES[name]
    start, steps = np.full(5, -0.5), 2 * np.random.default_rng(0).normal(size=(200, 5))
    means = paths.mean_jacobians(separable(*CURVES[name]), start, steps, spread)
    errors = means[:, 0] * steps - (curve(start + steps) - curve(start))
    assert abs(errors.sum(axis=1)).max() < 0.015
    assert np.quantile(abs(errors), 0.99) < 0.02


def test_a_step_in_a_millionth_of_the_path_is_found_with_few_points():
    calls, start, steps = [], np.full(2, -3.0), np.array([[1e6, 4.0]])
    function = separable(*CURVES["flat far out"], calls)
    means = paths.mean_jacobians(function, start, steps, np.ones(1))
    assert_allclose(means[:, 0] * steps, np.tanh(start + steps) + np.tanh(3), atol=0.01)
    assert sum(calls) < 250


def test_a_jump_ends_the_search_all_the_same():
    calls = []
    function = separable(np.sign, np.zeros_like, calls)
    means = paths.mean_jacobians(function, -np.ones(1), np.full((1, 1), 3), np.ones(1))
    assert not means.any()
    assert len(calls) == paths.MOST_ROUNDS


def test_a_row_does_not_depend_on_the_others():
    steps = (
        np.random.default_rng(0).normal(size=(9, 3)) * np.logspace(-2, 2, 9)[:, None]
    )
    function = separable(*CURVES["kinked"])
    together = paths.mean_jacobians(function, np.zeros(3), steps, None)
    for row, step in enumerate(steps):
        alone = paths.mean_jacobians(function, np.zeros(3), step[np.newaxis], None)
        assert_allclose(together[row], alone[0], rtol=1e-12)


def test_the_remainder_goes_to_the_columns_that_did_something():
    parts = np.array([[[3.0, -1, 0, np.nan]]])
    paths.complete(parts, np.array([10.0]), np.array([[13.0]]))
    assert_array_equal(parts, [[[3.75, -0.75, 0, 10]]])
