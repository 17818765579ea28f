"""Run the examples that need no argument, and the code in the README and the manual."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
NEEDS_AN_ARGUMENT = {"published_experiment.py"}
ARGUMENTS = {"quick_start.py": ["2"]}  # folds, which make it brief
EXAMPLES = sorted(
    {path.name for path in ROOT.glob("examples/*.py")} - NEEDS_AN_ARGUMENT
)
# The GPU page's code needs a GPU.
PAGES = [
    "README.md",
    "docs/migrating.md",
    "docs/standardizing.md",
    "docs/model.md",
    "docs/training.md",
    "docs/deployment.md",
    "docs/tabular.md",
    "docs/explaining.md",
]


def numbers_after(label, text):
    return [float(found) for found in re.findall(rf"{label}\s+(-?[\d.e-]+)", text)]


def check_quick_start(text):
    theirs, same, ours = numbers_after(r"MLPRegressor\S*", text)
    assert same == pytest.approx(theirs, abs=0.01)
    assert ours > theirs > 0


def check_mixed_types(text):
    assert numbers_after("CV R²:", text)[0] > 0.45


def check_batch_sizes(text):
    online, minibatch, full = numbers_after(r"\s[\d,]{3,}", text)
    assert min(online, minibatch) > full > 0.5
    assert plt.imread("batch_sizes.png").std() > 0


def check_streaming(text):
    scores = numbers_after("rows:", text)
    assert scores[0] < scores[-1] > 0.98


def check_onnx_export(text):
    assert numbers_after("Runtime:", text)[0] > 0.9
    assert numbers_after("probability:", text)[0] < 1e-5


def check_intervals(text):
    assert numbers_after("Test R²:", text)[0] > 0.9
    assert 0.85 < numbers_after("Covered:", text)[0] < 0.95


def check_minimize_surrogate(text):
    assert numbers_after("Temperature:", text)[0] == pytest.approx(340, abs=2)
    assert numbers_after("Pressure:", text)[0] == pytest.approx(2.5, abs=0.1)


def check_explain_prices(text):
    shares = {name: numbers_after(name, text)[0] for name in ("body", "age", "colour")}
    assert shares["colour"] < 0.05 < 0.25 < min(shares["body"], shares["age"])
    assert numbers_after("Another year:", text)[0] < 0
    assert plt.imread("explain_prices.png").std() > 0


CHECKS = {
    "explain_prices.py": check_explain_prices,
    "minimize_surrogate.py": check_minimize_surrogate,
    "intervals.py": check_intervals,
    "quick_start.py": check_quick_start,
    "mixed_types.py": check_mixed_types,
    "batch_sizes.py": check_batch_sizes,
    "streaming.py": check_streaming,
    "onnx_export.py": check_onnx_export,
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    # Beside other tests, scikit-learn's BLAS threads would spin for minutes.
    with threadpool_limits(1):
        yield
    plt.close("all")


def skip_without_extras(code):
    if re.search(r"^(from|import) \S*onnx", code, re.MULTILINE):
        pytest.importorskip("skl2onnx")
        pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, capsys, monkeypatch):
    skip_without_extras((ROOT / "examples" / name).read_text("utf-8"))
    monkeypatch.setattr("sys.argv", [name, *ARGUMENTS.get(name, [])])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    text = capsys.readouterr().out
    assert re.search(r"\d", text)
    assert "nan" not in text.split()
    CHECKS[name](text)


@pytest.mark.parametrize("page", PAGES)
def test_page(page):
    """A page's blocks run in order. The reader sees their asserts as claims."""
    text = (ROOT / page).read_text("utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    skip_without_extras("\n".join(blocks))
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "page"})
