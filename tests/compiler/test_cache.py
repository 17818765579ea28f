"""The compile cache is never stale, and no state of its folder breaks a fit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sknn

# A linear model needs the fewest kernels.
FIT = """
import numpy as np
from sklearn.neural_network import MLPRegressor
from sknn import MLPRegressorXW

X = np.random.default_rng(0).normal(size=(50, 3))
options = dict(hidden_layer_sizes=(), max_iter=3, random_state=0)
ours = MLPRegressorXW(standardize=False, **options).fit(X, X[:, 0])
print(round(ours.loss_ / MLPRegressor(**options).fit(X, X[:, 0]).loss_, 9))
"""


def launch(cache, folder=None):
    return subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", FIT],
        env=os.environ | {"SKNN_CACHE_DIR": str(cache)},
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
    )


def loss_ratio(process):
    """Return the fit's loss over scikit-learn's."""
    return float(process.communicate()[0])


def entries(cache):
    return {path: path.stat().st_mtime_ns for path in cache.glob("*/*")}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A cache that eight processes have raced to fill."""
    cache = tmp_path_factory.mktemp("cache")
    assert list(map(loss_ratio, [launch(cache) for _ in range(8)])) == [1] * 8
    return cache


def test_a_filled_cache_is_read_and_a_damaged_one_is_mended(filled, tmp_path):
    cache = Path(shutil.copytree(filled, tmp_path / "cache"))
    before = entries(cache)
    truncated, emptied, flipped, *sound = sorted(before, key=os.path.getsize)
    truncated.write_bytes(truncated.read_bytes()[:-100])
    emptied.write_bytes(b"")
    flipped.write_bytes(flipped.read_bytes()[:-200] + bytes(200))
    assert loss_ratio(launch(cache)) == 1
    after = entries(cache)
    assert after.keys() == before.keys()
    assert [after[path] for path in sound] == [before[path] for path in sound]
    assert emptied.stat().st_size > 0


def test_an_edited_formula_takes_effect(filled, tmp_path):
    package = Path(shutil.copytree(Path(sknn.__file__).parent, tmp_path / "sknn"))
    source = package / "_formulas" / "losses.py"
    source.write_text(
        source.read_text().replace("0.5 * error * error", "error * error")
    )
    assert loss_ratio(launch(filled, tmp_path)) == pytest.approx(2, rel=1e-3)


def test_no_writable_folder_is_needed(tmp_path):
    """Not even root can make a folder inside a file."""
    shutil.copytree(Path(sknn.__file__).parent, tmp_path / "sknn")
    (tmp_path / "file").touch()
    before = set(tmp_path.rglob("*"))
    assert loss_ratio(launch(tmp_path / "file" / "cache", tmp_path)) == 1
    written = set(tmp_path.rglob("*")) - before
    assert not [path for path in written if "__pycache__" not in path.parts]
