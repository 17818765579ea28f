"""What `verbose` shows: a bar for a person, and plain lines for a log."""

import sys

from sknn._training.run import Run


class Lines:
    """scikit-learn's lines, which people's scripts parse."""

    def begin_iteration(self, run: Run) -> None:
        pass

    def end_iteration(self, run: Run) -> bool:
        print(
            f"Iteration {len(run.history.losses)}, loss = {run.history.losses[-1]:.8f}"
        )
        if run.history.validation_scores:
            print(f"Validation score: {run.history.validation_scores[-1]:f}")
        return False

    def announce(self, message: str) -> None:
        print(message)

    def close(self) -> None:
        pass


class Bar(Lines):
    def __init__(self, max_iter: int) -> None:
        # Importing this looks for a notebook, which only a verbose fit should pay for.
        from tqdm.auto import tqdm

        self._bar = tqdm(total=max_iter, unit="epoch", file=sys.stdout)

    def end_iteration(self, run: Run) -> bool:
        figures = {"loss": f"{run.history.losses[-1]:.5g}"}
        if run.history.validation_scores:
            figures["validation"] = f"{run.history.validation_scores[-1]:.4f}"
        self._bar.set_postfix(figures, refresh=False)
        self._bar.update()
        return False

    def announce(self, message: str) -> None:
        self._bar.write(message, file=sys.stdout)

    def close(self) -> None:
        self._bar.close()


def open_display(max_iter: int) -> Lines:
    is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    is_terminal = hasattr(sys.stdout, "isatty") and sys.stdout.isatty()
    return Bar(max_iter) if max_iter > 1 and (is_terminal or is_notebook) else Lines()
