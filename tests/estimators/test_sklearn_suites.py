"""scikit-learn's own checks and MLP tests, run on our estimators."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from sklearn.utils.estimator_checks import parametrize_with_checks

from sknn import MLPClassifierXW, MLPRegressorXW

# Each reads or sets private state, but for the last two.
EXCUSED = (
    "test_gradient",
    "test_learning_rate_warmstart",
    "test_adaptive_learning_rate",
    "test_n_iter_no_change",
    # It wants a diverged fit to raise no error.
    "test_mlp_diverging_loss",
    # The regressor's case, which forbids a ConvergenceWarning. Its validation targets
    # are all equal, so we go by their loss, and that can still be falling at max_iter.
    "test_preserve_feature_names[Estimator1]",
)


@parametrize_with_checks(
    [
        MLPRegressorXW(max_iter=100),
        MLPClassifierXW(max_iter=100),
        MLPRegressorXW(hidden_layer_sizes=8, solver="lbfgs", max_iter=20),
        MLPClassifierXW(hidden_layer_sizes=8, solver="lbfgs", max_iter=20),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_installed_mlp_tests_pass_on_our_classes(tmp_path):
    suite = importlib.util.find_spec("sklearn.neural_network.tests.test_mlp").origin
    paths = str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")
    command = [sys.executable, "-m", "pytest", suite, "-q", "-p", "swapped_classes"]
    command += ["-k", " and ".join(f"not {name}" for name in EXCUSED)]
    command += ["-p", "no:cacheprovider", "-c", os.devnull, "--disable-warnings"]
    result = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
