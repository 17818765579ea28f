"""Passes that change no weight: outputs, hidden values and gradients of the inputs."""

import numpy as np

from sknn._backends.cpu.heads import HEAD_OF_LINK, ElementwiseHead
from sknn._backends.cpu.kernels import rows
from sknn._backends.cpu.layout import forward_layout, look_ahead
from sknn._backends.cpu.parameters import Parameters
from sknn._backends.cpu.passes import Pass
from sknn._backends.cpu.records import Head
from sknn._backends.cpu.team import Team
from sknn._backends.interface import Inputs, Network
from sknn._compiler.memory import address


class ForwardPass(Pass):
    """A layer's values for some rows, from weights that `records` are pointed at."""

    def __init__(self, network: Network, sparse: bool, n_threads: int | None) -> None:
        layout = forward_layout(network, sparse, n_threads)
        super().__init__(network, sparse, layout, is_training=False)
        self.job.batch_size = layout.round_rows
        self.job.look_ahead = look_ahead(network, layout.block_rows)
        self._dtype = network.dtype
        self._programs: dict[tuple, tuple[int, int, Head]] = {}

    def _before_stretch(self) -> None:
        job, layout = self.job, self.layout
        job.n_shards = job.n_members
        # Long sparse rows are taken fewer at a go, or they would hold up Ctrl-C.
        rows = int(layout.round_rows / self.source.relative_cost)
        job.batch_size = job.round_rows = max(rows, 2 * layout.block_rows)

    def values(
        self, inputs: Inputs, n_rows: int, layer: int, link: str, team: Team | None
    ) -> np.ndarray:
        """Return the outputs of a layer, counted from 0, after a link."""
        outlet = self.aim(inputs, layer, link)
        results = np.empty((n_rows, outlet.n_outputs), self._dtype)
        outlet.results = address(results)
        self.run(n_rows, team)
        return results

    def aim(self, inputs: Inputs, layer: int, link: str) -> Head:
        """Ready the job for `values`, and return the head to give `results` to."""
        self.source.read_from(inputs)
        key = inputs.X.dtype, inputs.offset is None, layer, link
        if (plan := self._programs.get(key)) is None:
            plan = self._programs[key] = self._plan(inputs, layer, link)
        self.job.before_batch, self.job.per_block, outlet = plan
        return outlet

    def _plan(self, inputs: Inputs, layer: int, link: str) -> tuple[int, int, Head]:
        buffers, record = self.buffers, self.records[layer]
        before, stages = self.source.stages(inputs)
        linking, linked = HEAD_OF_LINK[link](buffers, record).link(link)
        outlet = Head(record.n_units, record.stride, linked)
        stages += [*self.forward(layer + 1), *linking, buffers.stage(rows.emit, outlet)]
        return buffers.program(before), buffers.program(stages), outlet


class GradientPass(ForwardPass):
    """Takes rows forward, and given deltas back to the inputs.

    The backward product needs padded weights, so this pass has a copy of its own.
    """

    def __init__(self, network: Network, sparse: bool, n_threads: int | None) -> None:
        super().__init__(network, sparse, n_threads)
        self.parameters = Parameters(network, self.layers, n_moments=0, n_shards=0)
        buffers, first, last = self.buffers, self.records[0], self.records[-1]
        first.input_deltas, first.input_stride = buffers.input_rows(first.n_inputs)
        first.input_slopes = first.input_deltas
        # The caller's deltas reach the last layer's buffer in the way that targets do.
        head = ElementwiseHead(buffers, last)
        self._inlet, fetch_deltas = head.record, head.targets()
        last.deltas = self._inlet.targets
        self._outputs = Head(last.n_units, last.stride, last.outputs)
        self._gradients = Head(first.n_inputs, first.input_stride, first.input_deltas)
        self._after_forward = [
            buffers.stage(rows.emit, self._outputs),
            fetch_deltas,
            *self.backward(takes_gradients=False, to_inputs=True),
            buffers.stage(rows.emit, self._gradients),
        ]

    def gradients(
        self, inputs: Inputs, deltas: np.ndarray, outputs: np.ndarray, team: Team | None
    ) -> np.ndarray:
        """Return the gradients of the inputs, and write `outputs`."""
        self._inlet.all_targets = address(deltas)
        self._outputs.results = address(outputs)
        return self.values(inputs, len(deltas), len(self.layers) - 1, "identity", team)

    def _plan(self, inputs: Inputs, layer: int, link: str) -> tuple[int, int, Head]:
        before, stages = self.source.stages(inputs)
        stages += self.forward(layer + 1, keeps_slopes=True) + self._after_forward
        program = self.buffers.program
        return program(before), program(stages), self._gradients
