"""The compile cache is never stale, and no state of its folder breaks a fit."""

import compileall
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import sknn
from sknn._compiler import cache as kernel_cache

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


def launch(cache, folder=None, **variables):
    return subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", FIT],
        env=os.environ | {"SKNN_CACHE_DIR": str(cache)} | variables,
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
    )


def loss_ratio(process):
    """Return the fit's loss over scikit-learn's."""
    return float(process.communicate()[0])


def entries(cache):
    return {path: path.stat().st_mtime_ns for path in cache.glob("*/*")}


def copy_package(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(sknn.__file__).parent, folder / "sknn", ignore=ignore)


def double_the_squared_error(package):
    source = package / "_formulas" / "losses.py"
    text = source.read_text(encoding="utf-8")
    assert "0.5 * error * error" in text
    source.write_text(text.replace("0.5 * error * error", "error * error"), "utf-8")


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A cache that three processes have raced to fill."""
    cache = tmp_path_factory.mktemp("cache")
    assert list(map(loss_ratio, [launch(cache) for _ in range(3)])) == [1] * 3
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
    double_the_squared_error(copy_package(tmp_path))
    assert loss_ratio(launch(filled, tmp_path)) == pytest.approx(2, rel=1e-3)


def test_no_writable_folder_is_needed(tmp_path):
    """Not even root can make a folder inside a file."""
    copy_package(tmp_path)
    (tmp_path / "file").touch()
    before = set(tmp_path.rglob("*"))
    assert loss_ratio(launch(tmp_path / "file" / "cache", tmp_path)) == 1
    written = set(tmp_path.rglob("*")) - before
    assert not [path for path in written if "__pycache__" not in path.parts]


@pytest.mark.parametrize("suffix", [".py", ".pyc"])
def test_each_version_in_a_zip_has_its_own_key(suffix, tmp_path, monkeypatch):
    package = copy_package(tmp_path)

    def key_of_zip(name):
        compileall.compile_dir(package, force=True, legacy=True, quiet=1)
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for path in package.rglob(f"*{suffix}"):
                archive.write(path, path.relative_to(tmp_path))
        monkeypatch.setattr(kernel_cache, "_PACKAGE", tmp_path / name / "sknn")
        return kernel_cache._build_digest()

    first, again = key_of_zip("first.zip"), key_of_zip("again.zip")
    double_the_squared_error(package)
    assert first == again
    assert key_of_zip("edited.zip") not in (first, None)


def test_code_that_cannot_be_read_is_never_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("SKNN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernel_cache, "_PACKAGE", tmp_path / "absent")
    monkeypatch.setattr(kernel_cache, "_BUILD", kernel_cache._build_digest())
    kernel_cache.write("kernel", b"code")
    assert kernel_cache.read("kernel") is None
    assert not list(tmp_path.iterdir())


def test_kernels_compile_while_the_jit_is_disabled(tmp_path):
    assert loss_ratio(launch(tmp_path, NUMBA_DISABLE_JIT="1")) == 1
    assert entries(tmp_path)
