"""The asv suite: sknn alone, on the cases of the race and the sweep.

    asv machine --yes && asv run --python=same --set-commit-hash HEAD

asv imports every module below its folder, so the suite has one to itself.
"""

import sys
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

# asv sees this package as top-level. The checkout goes last, so that it supplies
# `benchmarks` without hiding the sknn that asv installed.
sys.path.append(str(Path(__file__).parents[2]))

warnings.simplefilter("ignore", ConvergenceWarning)  # every fit has a set length
