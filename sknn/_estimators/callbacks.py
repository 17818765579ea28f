"""scikit-learn's experimental callback API, which came with its version 1.9."""

from typing import Any

import sklearn
from sklearn.utils.fixes import parse_version

from sknn._estimators.call import Call
from sknn._training.run import Run

if parse_version(sklearn.__version__).release >= (1, 9):
    from sklearn.callback import CallbackSupportMixin as CallbackSupport
    from sklearn.callback import with_callbacks
else:

    class CallbackSupport:  # type: ignore[no-redef]
        pass


class _Relay:
    """Presents each epoch to the callbacks as a subtask of the fit."""

    def __init__(self, root: Any, arguments: dict[str, Any]) -> None:
        self._root, self._arguments = root, arguments
        self._task: Any = None

    def begin_iteration(self, run: Run) -> None:
        name = "lbfgs-iter" if run.options.solver == "lbfgs" else "epoch"
        self._task = self._root.subcontext(task_name=name)
        self._task.call_on_fit_task_begin(**self._arguments)

    def end_iteration(self, run: Run | None = None) -> bool:
        task, self._task = self._task, None
        return bool(task and task.call_on_fit_task_end(**self._arguments))

    def announce(self, message: str) -> None:
        pass


def train_with_callbacks(model: Any, call: Call, X: Any, y: Any, weights: Any) -> None:
    """Run `call`, and tell the model's callbacks, if it has any, of each epoch."""
    if "_skl_callbacks" not in model.__dict__:
        return call.train()
    arguments = {
        "estimator": model,
        "X": X,
        "y": y,
        "metadata": {} if weights is None else {"sample_weight": weights},
        "reconstruction_attributes": call.checkpoint,
    }

    @with_callbacks
    def train(model: Any) -> None:
        root = model._init_callback_context(max_subtasks=call.max_iter)
        root.call_on_fit_task_begin(**arguments)
        relay = _Relay(root, arguments)
        call.train(relay)
        # L-BFGS can stop in the middle of an iteration.
        relay.end_iteration()
        root.call_on_fit_task_end(**arguments)

    train(model)
