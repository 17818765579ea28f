"""The asv suite: sknn alone, on the cases of the race and the sweep.

    asv machine --yes && asv run --python=same --set-commit-hash HEAD

asv imports every module below its folder, so the suite has one to itself.
"""

import sys
from pathlib import Path

# asv sees this package as top-level. The checkout goes last, so that it supplies
# `benchmarks` without hiding the sknn that asv installed.
sys.path.append(str(Path(__file__).parents[2]))
