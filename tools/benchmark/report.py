"""Turns the runs into tables."""

import statistics

from benchmark.cases import EARLIER, OURS, PEERS, V2_PEERS

TITLES = {
    "own_work": "First request until ready, seconds",
    "total": "REST request until COMPLETED, or a whole command, seconds",
    "cpu": "The conductor's CPU seconds, helm's included",
    "requests": "Requests to the API server",
}
_OPERATIONS = [
    "instantiate",
    "update",
    "change_vnfpkg",
    "scale",
    "heal",
    "terminate",
    "status --all",
    "--help",
    "rollout",
    "apply, nothing to do",
]


def table(header, rows):
    """Return a simple table of reStructuredText, which also reads well as it is."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["=" * width for width in widths]
    lines = (rule, header, rule, *rows, rule)
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def cell(values):
    if not values:
        return "\\-"
    digits = 0 if min(values) > 99 or all(type(v) is int for v in values) else 2
    low, middle, high = min(values), statistics.median(values), max(values)
    spread = f" ({low:.{digits}f}-{high:.{digits}f})" if low != high else ""
    return f"{middle:.{digits}f}{spread}"


def _table_of(results, quantity, among):
    keys = [
        k for k in results.timings if k[3] in among and results.values(quantity, *k)
    ]
    keys.sort(key=lambda key: _OPERATIONS.index(key[0]))
    peers = [peer for peer in among if any(key[3] == peer for key in keys)]
    rows = [
        [*case, *(cell(results.values(quantity, *case, peer)) for peer in peers)]
        for case in dict.fromkeys(key[:3] for key in keys)
    ]
    return rows and table(["Operation", "Package", "Link", *peers], rows)


def ratios(results, commit):
    """A round's two runs are neighbours in time, so their ratio is the steadier."""

    def ratio(quantity, case):
        both = (results.values(quantity, *case, peer) for peer in (OURS, EARLIER))
        return cell([ours / theirs for ours, theirs in zip(*both, strict=True)])

    measured = dict.fromkeys(key[:3] for key in results.timings)
    rows = [
        [*case, *(ratio(quantity, case) for quantity in ("own_work", "total", "cpu"))]
        for case in sorted(measured, key=lambda case: _OPERATIONS.index(case[0]))
    ]
    header = ["Operation", "Package", "Link", "On the cluster", "Whole", "CPU"]
    return f"This driver / {commit}, round by round:\n\n{table(header, rows)}"


def tables(results):
    for quantity, title in TITLES.items():
        shown = (_table_of(results, quantity, among) for among in (PEERS, V2_PEERS))
        if tables := "\n\n".join(filter(None, shown)):
            yield f"{title}:\n\n{tables}"
    if rows := [[name, cell(values)] for name, values in results.mebibytes.items()]:
        yield f"The conductor's peak memory:\n\n{table(['Package', 'MiB'], rows)}"
