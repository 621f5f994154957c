from benchmark import report
from benchmark.cases import EARLIER, OURS
from benchmark.results import Results
from benchmark.stage import FAR, Timing


def test_ratios_are_taken_round_by_round():
    results = Results()
    for ours, earlier in ((1.0, 2.0), (3.0, 4.0), (8.0, 4.0)):
        results.add("cnf", FAR, OURS, {"update": Timing(total=ours)})
        results.add("cnf", FAR, EARLIER, {"update": Timing(total=earlier)})
    row = report.ratios(results, "5fda520").splitlines()[-2]
    assert row.split() == [
        "update",
        "cnf",
        "30",
        "ms",
        "\\-",
        "0.75",
        "(0.50-2.00)",
        "\\-",
    ]
