"""Turns the runs into tables, the goals' ratios and a chart."""

import statistics

from benchmark.stage import FAR, LOOPBACK

OURS, BUILT_IN, IDLE = "this driver", "built-in", "Tacker alone"
ONE, HUNDRED, THOUSAND = "1 Deployment", "100 objects", "1,000 objects"
PEERS = [OURS, BUILT_IN, IDLE, "kubectl", "Helm", "floor"]
TITLES = {
    "instantiate": "REST instantiate, seconds",
    "own work": "First request until ready, seconds",
    "scale": "REST scale out, seconds",
    "heal": "REST heal of one VNFC, seconds",
    "terminate": "REST terminate, seconds",
    "requests": "Requests to instantiate",
    "memory": "Conductor's peak memory, MiB",
}


def _table(header, rows):
    """Return a simple table of reStructuredText, which also reads well as it is."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["=" * width for width in widths]
    lines = (rule, header, rule, *rows, rule)
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(values):
    if not values:
        return "\\-"
    digits = 0 if min(values) > 99 or all(type(v) is int for v in values) else 2
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def tables(runs):
    """``runs`` maps (measure, package, link, peer) to a list of values."""
    for measure, title in TITLES.items():
        keys = [key for key in runs if key[0] == measure]
        peers = [peer for peer in PEERS if any(key[3] == peer for key in keys)]
        rows = [
            [*case, *(_cell(runs.get((measure, *case, peer))) for peer in peers)]
            for case in dict.fromkeys(key[1:3] for key in keys)
        ]
        yield f"{title}:\n\n{_table(['Package', 'Link', *peers], rows)}"


def _goals(runs):
    def median(*key):
        return statistics.median(runs[key])

    def against(peer, measure, package, link):
        return median(measure, package, link, peer) / median(
            measure, package, link, OURS
        )

    for package, link, goal in (
        (ONE, LOOPBACK, 3),
        (ONE, FAR, 3),
        (HUNDRED, LOOPBACK, 2),
        (HUNDRED, FAR, 2.75),
    ):
        what = f"Instantiate, {package}, {link}: built-in / ours"
        yield what, against(BUILT_IN, "instantiate", package, link), ">=", goal
    for peer, link, goal in (
        ("kubectl", FAR, 1.6),
        ("Helm", FAR, 4),
        ("kubectl", LOOPBACK, 1),
    ):
        yield (
            f"Own work, {HUNDRED}, {link}: {peer} / ours",
            against(peer, "own work", HUNDRED, link),
            ">=",
            goal,
        )
    yield (
        f"Own work, {HUNDRED}, {LOOPBACK}: ours / floor",
        1 / against("floor", "own work", HUNDRED, LOOPBACK),
        "<=",
        1.5,
    )
    for link in (LOOPBACK, FAR):
        for measure, package in (
            ("scale", ONE),
            ("heal", ONE),
            ("terminate", ONE),
            ("terminate", HUNDRED),
        ):
            ours, *shares = (
                median(measure, package, link, p) for p in (OURS, IDLE, "floor")
            )
            what = f"{measure.capitalize()}, {package}, {link}"
            yield (
                f"{what}: built-in / ours",
                against(BUILT_IN, measure, package, link),
                ">=",
                1,
            )
            yield f"{what}: seconds over Tacker + floor", ours - sum(shares), "<=", 0.5
        large, small = (
            median("own work", package, link, OURS) for package in (THOUSAND, HUNDRED)
        )
        yield f"Own work, {link}: 1,000 / 100 objects", large / small, "<=", 10
    large, small = (
        median("memory", package, "both", OURS) for package in (THOUSAND, HUNDRED)
    )
    yield "Memory: MiB more for 1,000 than for 100", large - small, "<=", 50


def goals(runs):
    rows = [
        [
            what,
            f"{value:.2f}",
            f"{sign} {goal}",
            "yes" if (value >= goal if sign == ">=" else value <= goal) else "NO",
        ]
        for what, value, sign, goal in _goals(runs)
    ]
    table = _table(["Measure", "Result", "Goal", "Met"], rows)
    return f"Goals, from the medians:\n\n{table}"


def draw(runs, path):
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart"})
    panels = [("instantiate", ONE), ("instantiate", HUNDRED), ("own work", HUNDRED)]
    figure, grid = pyplot.subplots(
        len(panels), 2, figsize=(9, 6), sharex="row", layout="constrained"
    )
    for (measure, package), row in zip(panels, grid, strict=True):
        for link, axes in zip((LOOPBACK, FAR), row, strict=True):
            values = {
                p: v
                for p in reversed(PEERS)
                if (v := runs.get((measure, package, link, p)))
            }
            medians = [statistics.median(v) for v in values.values()]
            spread = [
                [abs(m - end(v)) for m, v in zip(medians, values.values(), strict=True)]
                for end in (min, max)
            ]
            colours = ["#1565c0" if peer == OURS else "#b0bec5" for peer in values]
            axes.bar_label(
                axes.barh(list(values), medians, xerr=spread, color=colours),
                fmt="%.2f",
                padding=4,
            )
            axes.set_title(f"{TITLES[measure]}: {package}, {link}", fontsize=9)
            axes.margins(x=0.15)
            axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
