"""Costs other than a call's time. asv takes lower for better."""

from benchmarks import cases, untuned


class _Tracked:
    param_names = ("case",)

    def __init__(self):
        self._measures = {limit.name: limit.measure for limit in self.limits}
        self.params = [list(self._measures)]
        (self.unit,) = {limit.unit.strip() for limit in self.limits}

    def track_cost(self, name):
        return self._measures[name]()


class StartUp(_Tracked):
    limits = cases.START_UP


class Memory(_Tracked):
    limits = cases.MEMORY


class Contention(_Tracked):
    limits = cases.CONTENTION


class OptionSteps(_Tracked):
    limits = cases.OPTION_STEPS


class Growth(_Tracked):
    limits = untuned.GROWTH


class Tile:
    params = (["float32", "float64"],)
    param_names = ("dtype",)
    unit = "% below one core's FMA peak"

    def track_shortfall(self, dtype):
        from benchmarks import peak  # loads Numba, which the other builds must precede

        return 100 * (1 - peak.product_gflops(dtype) / peak.peak_gflops(dtype))
