"""The compiled shuffle makes NumPy's draws."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sknn._host.shuffles import shuffle_in_place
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
