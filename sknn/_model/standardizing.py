"""Whether to standardize X and y, and by how much.

Standardizing each column helps where the columns are in different units. It harms where
their relative sizes carry information, as after PCA, splines or kernel features, since
it inflates the noise. So in doubt X is left as scikit-learn would see it.
"""

import numpy as np

from sknn._formulas.columns import Profile

# A network with default settings copes with means and deviations up to this.
LARGEST_USABLE = 10.0
# It cannot tell rows apart whose columns' variances add up to less than this, unless
# each column spans at least SMALLEST_SPAN, as a min-max scaled one with outliers does.
SMALLEST_VARIANCE, SMALLEST_SPAN = 0.1, 0.5
# It overlooks a column that spans less than this, both in itself and as a share of the
# widest one.
FAINT = 0.05
# Transformers leave a few columns off centre, such as the first of a truncated SVD.
MOST = 0.75
# Fewer columns than this may be in order of size by chance, and whitening so few does
# little harm.
FEWEST_COMPONENTS = 6
# float32's round-off leaves an empty component below this share of the first.
NULL_COMPONENT = 1e-5
# A column that leaves its resting value in fewer rows than this has no known scale.
# Among MANY_RARE rarely varying columns, as in raw pixels, the others suggest one.
FEW_ROWS, MANY_RARE = 5.5, 10


def _most(flags: np.ndarray, share: float = MOST) -> bool:
    return bool(np.count_nonzero(flags) >= share * len(flags))


def input_scales(
    profile: Profile, always: bool, row_weight: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the offsets and scales for X, or None to leave all of it alone."""
    offset, scale = profile.offset, _rare_columns_widened(profile, row_weight)
    if always:
        return offset, scale
    mean, deviation = profile.mean, profile.deviation
    is_measured = (deviation > 0) & (profile.is_binary == 0)
    is_centred = abs(mean) <= 0.5 * deviation
    sizes = np.hypot(mean, deviation)[is_measured]
    # Components are meant to fade. Other faint columns are in units of their own.
    if _is_usable(profile, is_measured, is_centred) and (
        not _has_faint_columns(profile, is_measured) or _is_falling(sizes, MOST)
    ):
        return None
    if _is_falling(sizes, 0.9) and _most(is_centred[is_measured]):
        # These are components, which must stay in order of importance. Halving their
        # range on a log scale does that, and lets the network see the minor ones too.
        top = deviation.max()
        gentle = np.sqrt(deviation) * np.sqrt(top)
        # With fewer rows than columns, the last are 0 here but not on new rows.
        gentle = np.where(deviation < NULL_COMPONENT * top, top, gentle)
        return offset, np.where(profile.is_binary, scale, gentle)
    return offset, scale


def _is_usable(
    profile: Profile, is_measured: np.ndarray, is_centred: np.ndarray
) -> bool:
    """Whether X is of moderate size, and mostly near 0 as transformers' outputs are."""
    mean, deviation, low, high = profile[:4]
    if max(abs(mean).max(), deviation.max()) > LARGEST_USABLE:
        return False
    span = high - low
    # Bounded features start near 0. The bound allows for rows that a scaler never saw.
    is_bounded = (np.maximum(high, -low) <= 1.5) & (np.maximum(low, -high) <= span / 4)
    if not _most((is_centred | is_bounded)[is_measured]):
        return False
    variance = np.square(deviation[is_measured]).sum()
    return variance >= SMALLEST_VARIANCE or _most(span[is_measured] >= SMALLEST_SPAN, 1)


def _has_faint_columns(profile: Profile, is_measured: np.ndarray) -> bool:
    span = profile.high - profile.low
    is_faint = (span < FAINT) & (span < FAINT * span.max()) & (profile.rare_weight == 0)
    # Among many features, such as splines, a few are faint by chance.
    return bool(np.count_nonzero(is_faint[is_measured]) > FAINT * is_measured.sum())


def _is_falling(sizes: np.ndarray, share: float) -> bool:
    # The slack is for approximate solvers, and for components that are only round-off.
    return len(sizes) >= FEWEST_COMPONENTS and _most(
        sizes[1:] <= 1.01 * sizes[:-1] + 1e-12 * sizes[0], share
    )


def _rare_columns_widened(profile: Profile, row_weight: float) -> np.ndarray:
    """A pixel that was seen once, and dimly, may be bright in the next image."""
    scale, lit = profile.scale, profile.rare_weight
    if np.count_nonzero(lit) < MANY_RARE:
        return scale
    is_unknown = (lit > 0) & (lit < FEW_ROWS * row_weight)
    return np.maximum(scale, is_unknown * np.median(scale[lit > 0]))


def target_moments(
    profile: Profile, always: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the centres and spreads of y, or None if it is roughly standard."""
    mean, deviation = profile.mean, profile.deviation
    is_standard = (abs(mean) <= 1) & (deviation >= 0.5) & (deviation <= 2)
    if not always and _most(is_standard, 1):
        return None
    of_constant = np.where(mean == 0, 1, np.minimum(abs(mean), 1))
    return mean, np.where(deviation > 0, deviation, of_constant)
