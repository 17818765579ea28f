"""scikit-learn's experimental callback API, which came with its version 1.9."""

from collections.abc import Callable
from typing import Any

import sklearn

from sknn._sklearn_internals import callback_context, callback_metadata, parse_version
from sknn._training.run import Run

if parse_version(sklearn.__version__).release >= (1, 9):
    from sklearn.callback import CallbackSupportMixin as CallbackSupport
    from sklearn.callback import with_callbacks
else:

    class CallbackSupport:  # type: ignore[no-redef]
        pass


class _Relay:
    """Presents a fit to the callbacks as a task, and each epoch as a subtask of it."""

    def __init__(self, root: Any, arguments: dict[str, Any], metadata: Any) -> None:
        self._root, self._arguments, self._metadata = root, arguments, metadata
        self._task: Any = None
        self._has_begun = False

    def call(self, task: Any, hook: str) -> Any:
        metadata = self._metadata[hook]
        return getattr(task, f"call_{hook}")(**self._arguments, metadata=metadata)

    def begin_iteration(self, run: Run) -> None:
        # Only from here on is there a network to show.
        if not self._has_begun:
            self._has_begun = True
            self.call(self._root, "on_fit_task_begin")
        name = "lbfgs-iter" if run.config.solver == "lbfgs" else "epoch"
        self._task = self._root.subcontext(task_name=name)
        self.call(self._task, "on_fit_task_begin")

    def end_iteration(self, run: Run | None = None) -> bool:
        task, self._task = self._task, None
        return bool(task and self.call(task, "on_fit_task_end"))

    def announce(self, message: str) -> None:
        pass


def train_with_callbacks(
    model: Any,
    method: str,
    train: Callable[..., None],
    n_iterations: int,
    X: Any,
    y: Any,
    given: dict[str, Any],
    checkpoint: Callable[[], dict[str, Any]],
) -> None:
    """Call `train` with an observer. `checkpoint` gives the attributes so far."""
    metadata = callback_metadata(model, method, given)
    arguments = {
        "estimator": model,
        "X": X,
        "y": y,
        "reconstruction_attributes": checkpoint,
    }

    @with_callbacks
    def watched(model: Any) -> None:
        root = callback_context(model, n_iterations)
        relay = _Relay(root, arguments, metadata)
        train([relay])
        # L-BFGS can stop in the middle of an iteration.
        relay.end_iteration()
        relay.call(root, "on_fit_task_end")

    watched(model)
