"""Draws the main timings as bars, with their spread."""

import statistics

import matplotlib

from benchmark import cases
from benchmark.stage import FAR, LOOPBACK

_PANELS = [
    ("own_work", "instantiate", cases.HUNDRED, FAR),
    ("own_work", "instantiate", cases.HUNDRED, LOOPBACK),
    ("own_work", "instantiate", cases.CHART, FAR),
    ("own_work", "update", cases.HUNDRED, FAR),
    ("own_work", "instantiate", cases.FREE5GC, FAR),
    ("total", "instantiate", cases.ETSI, FAR),
]
_CLOCKS = {"own_work": "first request until ready", "total": "the whole REST operation"}


def _draw_panel(axes, results, quantity, *case):
    found = {p: results.values(quantity, *case, p) for p in reversed(cases.PEERS)}
    found = {peer: values for peer, values in found.items() if values}
    if not found:
        axes.set_axis_off()
        return
    medians = [statistics.median(values) for values in found.values()]
    spread = [
        [abs(m - end(v)) for m, v in zip(medians, found.values(), strict=True)]
        for end in (min, max)
    ]
    colours = ["#1565c0" if peer == cases.OURS else "#b0bec5" for peer in found]
    bars = axes.barh(list(found), medians, xerr=spread, color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=4)
    axes.set_title(f"{', '.join(case)}\nseconds, {_CLOCKS[quantity]}", fontsize=9)
    axes.margins(x=0.15)
    axes.spines[["top", "right"]].set_visible(False)


def draw(results, path):
    matplotlib.use("agg")
    from matplotlib import pyplot

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart"})
    figure, grid = pyplot.subplots(3, 2, figsize=(9, 6.5), layout="constrained")
    for panel, axes in zip(_PANELS, grid.flat, strict=True):
        _draw_panel(axes, results, *panel)
    figure.savefig(path)
