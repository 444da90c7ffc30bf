# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Tables of ratios, each beside its target, and a chart of them."""
import statistics
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
NAME_WIDTH = 62

Pair = tuple[float, float]  # the peer's figure, and ours


def median_pair(runs: Iterable[Pair]) -> Pair:
    """The machine's speed drifts, so take the pair with the median ratio."""
    ordered = sorted(runs, key=lambda pair: pair[0] / pair[1])
    return ordered[len(ordered) // 2]


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.1f}" if value >= 2 else f"{value:.3f}"


@dataclass
class Report:
    """Prints rows as they come. A ratio says how many times better ours is."""
    charted: list[tuple[str, float]] = field(default_factory=list)
    missed: int = 0
    _ratios: list[float] = field(default_factory=list)

    def table(self, title: str, peer: str = "rdma-core", ours: str = "libionic") -> None:
        self._ratios = []
        print(f"\n{title:{NAME_WIDTH}}{peer:>10}{ours:>10}{'ratio':>9}{'target':>8}")

    def row(self, name: str, pair: Pair, target: float | None, more_is_better: bool = False, chart: bool = False) -> None:
        peer, ours = pair
        ratio = 1 if peer == ours else ours / peer if more_is_better else peer / ours
        self._ratios.append(ratio)
        if chart:
            self.charted.append((name, ratio))
        self._print(name, f"{figure(peer):>10}{figure(ours):>10}", ratio, target)

    def mean(self, target: float | None) -> None:
        self._print("geometric mean", " " * 20, statistics.geometric_mean(self._ratios), target)

    def _print(self, name: str, figures: str, ratio: float, target: float | None) -> None:
        missed = target is not None and ratio < target
        self.missed += missed
        goal = "" if target is None else f"{target:7g}x"
        print(f"{name:{NAME_WIDTH}}{figures}{ratio:8.2f}x{goal}{'  MISSED' * missed}", flush=True)

    def draw(self, path: Path) -> None:
        rows = sorted(self.charted, key=lambda row: row[1])
        script = f"""
            set terminal svg size 760,{90 + 19 * len(rows)} font 'sans-serif,12' background 'white' noenhanced
            set title 'Times less CPU per request than rdma-core (native, no device)'
            set xrange [0:*]; set yrange [-1:{len(rows)}]; set grid xtics; set ytics scale 0; set border 3; set tics nomirror
            set style fill solid; unset key
            $rows <<END\n{"".join(f'"{name}" {ratio:.1f}' + chr(10) for name, ratio in rows)}END
            plot $rows using ($2/2):0:($2/2):(0.35):ytic(1) with boxxyerror linecolor '#3b6ea5', \
                 $rows using 2:0:2 with labels left offset 0.3,0
        """
        path.write_text(subprocess.check_output(["gnuplot"], input=script, text=True))


def alternate(pairs: int, peer: Callable[[], float], ours: Callable[[], float]) -> Pair:
    return median_pair((peer(), ours()) for _ in range(pairs))
