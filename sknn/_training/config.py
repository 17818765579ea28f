"""The frozen configuration of a call, and the network and batches that it implies."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sknn._backends.interface import Network, Plan
from sknn._model.heads import Head
from sknn._model.predicting import Runtime

AUTO_BATCH = 200


@dataclass(frozen=True, eq=False)
class Config:
    """The estimators' parameters of the same names, checked and of built-in types."""

    hidden_layer_sizes: tuple[int, ...] = (100,)
    activation: str | tuple[str, ...] = "relu"
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    dropout: float = 0.0
    weight_decay: float = 0.0
    standardize: bool | str = "auto"
    dtype: Any = None
    n_threads: int | None = None
    device: str = "cpu"
    # Heads are made from the rest. A learner only notes whether they have changed.
    loss: str = "log_loss"
    quantile: float | tuple[float, ...] | None = None
    huber_delta: float | None = None
    tweedie_power: float | None = None

    @cached_property
    def runtime(self) -> Runtime:
        return Runtime(self.activation, self.device, self.n_threads)

    @property
    def uses_bfloat16(self) -> bool:
        return isinstance(self.dtype, str) and self.dtype == "bfloat16"

    @property
    def real_dtype(self) -> Any:
        """Of the weights. bfloat16 only rounds the factors of training's products."""
        return "float32" if self.uses_bfloat16 else self.dtype

    @property
    def optimizer(self) -> str:
        if self.solver == "sgd":
            return "nesterov" if self.nesterovs_momentum else "momentum"
        return "record" if self.solver == "lbfgs" else self.solver

    @property
    def objective(self) -> list:
        """What decides how low the loss can go. Stored models hold its digest."""
        terms: list = [self.loss, self.quantile, self.huber_delta, self.alpha]
        terms += [self.weight_decay, self.dropout, self.activation, self.batch_size]
        return [*terms, self.standardize] + [self.tweedie_power] * (
            self.loss == "tweedie"
        )

    def rows_per_batch(self, n_rows: int, capacity: int = 0) -> int:
        """Clip a batch to the rows, or to a `capacity` that changes no result."""
        size, capacity = self.batch_size, max(capacity, n_rows)
        if size == "full" or self.solver == "lbfgs":
            return capacity
        if isinstance(size, str):
            return min(AUTO_BATCH, capacity)
        if size > n_rows:
            warnings.warn(
                f"Got `batch_size` of {size} with only {n_rows} rows to train on, so "
                "it is clipped to that.",
                stacklevel=2,
            )
        return min(size, capacity)

    def plan(self, network: Network, head: Head, batch_size: int, sparse: bool) -> Plan:
        drops = self.dropout > 0 and self.solver != "lbfgs"
        return Plan(
            network,
            head.loss,
            self.optimizer,
            batch_size,
            sparse,
            drops,
            self.n_threads,
            # A line search needs a gradient that matches its loss to many digits.
            self.uses_bfloat16 and self.solver != "lbfgs",
        )
