"""The compiled shuffle makes NumPy's draws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sknn._host.shuffles import fill_uniform, shuffle_in_place
from sknn._training.randomness import generator_of, state_of


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32 - 1), st.integers(0, 700), st.integers(0, 5000))
def test_shuffles_and_leaves_the_generator_as_numpy_does(seed, earlier_draws, n_rows):
    generator = np.random.RandomState(seed)
    generator.randint(2**32, size=earlier_draws, dtype=np.uint32)
    stream, order = state_of(generator), np.arange(n_rows)
    shuffle_in_place(order, stream)
    assert_array_equal(order, generator.permutation(n_rows))
    assert generator_of(stream).rand() == generator.rand()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_uniform_draws_are_numpys(dtype):
    generator = np.random.RandomState(3)
    stream = state_of(generator)
    for size in [1, 311, 312, 1, 1000] * 4:
        fill_uniform(values := np.empty(size, dtype), 0.37, stream)
        expected = generator.uniform(-0.37, 0.37, size).astype(dtype)
        # NumPy fuses the multiplication with the addition on some processors.
        np.testing.assert_allclose(values, expected, rtol=0, atol=np.finfo(dtype).eps)
        # A shuffle of two rows takes one draw, so values come to straddle a renewal.
        shuffle_in_place(np.arange(2, dtype=np.int64), stream)
        generator.shuffle(np.arange(2))
        assert stream[-1] == generator.get_state()[2]
