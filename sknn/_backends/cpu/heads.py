"""The kinds of head: what turns the last layer's outputs into predictions or losses."""

import numpy as np

from sknn._backends.cpu.buffers import Buffers
from sknn._backends.cpu.kernels import activation, loss, rows
from sknn._backends.cpu.records import Head, Layer, Stage
from sknn._compiler.memory import address
from sknn._formulas.activations import LINKS
from sknn._formulas.losses import ELEMENTWISE_LOSSES, N_SETTINGS


class ElementwiseHead:
    """Treats each output by itself."""

    def __init__(self, buffers: Buffers, last: Layer) -> None:
        self._buffers, self._last = buffers, last
        self.record = Head(last.n_units, last.stride, last.outputs)

    def link(self, name: str) -> tuple[list[Stage], int]:
        """Return the stages that apply a link, and the rows that they leave it in."""
        last = self._last
        if name == "identity":
            return [], last.outputs
        stage = self._buffers.stage(activation.activate, last, name, False)
        return [stage], last.outputs

    def loss(self, name: str) -> list[Stage]:
        """Return the stages that write weighted losses, and the last layer's deltas."""
        buffers, record = self._buffers, self.record
        record.losses, record.loss_stride = buffers.rows(record.stride), record.stride
        record.deltas = self._last.deltas = buffers.rows(record.stride)
        settings = buffers.array(N_SETTINGS * buffers.n_rows * record.stride)
        self._settings = settings.reshape(N_SETTINGS, -1, record.stride)
        record.first_settings, record.second_settings = map(address, self._settings)
        settings.fill(1)
        return [self.targets(), buffers.stage(loss.elementwise_loss, record, name)]

    def targets(self) -> Stage:
        """Return the stage that gathers a block's targets and their weights."""
        buffers, record = self._buffers, self.record
        record.targets = buffers.rows(record.stride)
        record.weights = buffers.rows(record.stride)
        return buffers.stage(rows.gather_targets, record)

    def use_setting(self, setting: np.ndarray | None) -> None:
        """Take the loss's own numbers for each output, and repeat them for each row."""
        n_outputs = self.record.n_outputs
        numbers = 1 if setting is None else setting.reshape(-1, 1, n_outputs)
        self._settings[..., :n_outputs] = numbers


class SoftmaxHead(ElementwiseHead):
    """Treats a row of outputs as the log-odds of classes."""

    def link(self, name: str) -> tuple[list[Stage], int]:
        buffers, record = self._buffers, self.record
        record.targets, record.losses = buffers.rows(1), buffers.rows(1)
        record.deltas, record.loss_stride = buffers.rows(record.stride), 1
        return [buffers.stage(loss.softmax, record)], record.deltas

    def loss(self, name: str) -> list[Stage]:
        # The probabilities become the deltas once the true class has 1 taken off.
        stages, self._last.deltas = self.link("softmax")
        return [*stages, self._buffers.stage(loss.cross_entropy, self.record)]


HEAD_OF_LINK = dict.fromkeys(LINKS, ElementwiseHead) | {"softmax": SoftmaxHead}
HEAD_OF_LOSS = dict.fromkeys(ELEMENTWISE_LOSSES, ElementwiseHead) | {
    "log_loss": SoftmaxHead
}
