"""What is measured: each package, over which link, beside which peers."""

import sys
from dataclasses import dataclass, replace

from benchmark import packages
from benchmark.packages import SHARED, Package
from benchmark.stage import FAR, LOOPBACK

OURS, BUILT_IN, IDLE = "this driver", "built-in", "Tacker alone"
KUBECTL, HELM, FLOOR = "kubectl", "Helm", "floor"
EARLIER = "earlier commit"
PEERS = [OURS, EARLIER, BUILT_IN, IDLE, KUBECTL, HELM, FLOOR]
OURS_V2, BUILT_IN_V2 = V2_PEERS = "this driver on v2", "Tacker's v2 driver"

ONE, HUNDRED, ETSI = "1 Deployment", "100 objects", "100, ETSI types"
CHART, FIFTY_FILES, FREE5GC = "100 in a chart", "50 files", "free5gc"
THOUSAND, TEN_THOUSAND = "1,000 objects", "10,000 objects"
HUNDRED_V2, CHART_V2 = f"{HUNDRED}, v2", f"{CHART}, v2"
FLEET, SITES = "100 instances", "50 sites"

WARM_UP = packages.generated(
    "warm-up", [[packages.deployment("nf")]], vnfd=packages.Vnfd.WITH_VDUS
)


@dataclass(frozen=True)
class Case:
    package: Package
    link: str
    peers: tuple[str, ...]
    measures_memory: bool = False

    def __str__(self):
        return f"{self.package.name}, {self.link}"


FLEET_CASE = Case(Package(FLEET, []), FAR, (OURS,))
SITES_CASE = Case(Package(SITES, []), FAR, (OURS, HELM))


def _of_shared_data(hundred):
    if not SHARED.is_dir():
        print(f"../shared is absent, so no {ETSI} and no {FREE5GC}", file=sys.stderr)
        return []
    etsi = replace(hundred, name=ETSI, vnfd=packages.Vnfd.WITH_ETSI_TYPES)
    crd = packages.of_corpus("multus").objects[0]
    free5gc = replace(packages.of_corpus(FREE5GC), prerequisites=(crd,))
    return [
        Case(etsi, FAR, (OURS, BUILT_IN, IDLE)),
        Case(free5gc, FAR, (OURS, KUBECTL)),
    ]


def every_case(*, short):
    """The built-in driver fails without VDUs, and on free5gc."""
    one = replace(WARM_UP, name=ONE, is_scaled=True)
    hundred = replace(
        packages.generated(HUNDRED, packages.mixed(100)), vnfd=packages.Vnfd.WITH_VDUS
    )
    chart = replace(hundred, name=CHART, vnfd=packages.Vnfd.BARE, is_chart=True)
    fifty = packages.generated(FIFTY_FILES, packages.one_to_a_file(50))
    hundred_v2 = replace(hundred, name=HUNDRED_V2, is_v2=True, is_updated=True)
    usual = [
        Case(one, FAR, (OURS, BUILT_IN, IDLE, FLOOR)),
        Case(hundred, LOOPBACK, (OURS, IDLE, KUBECTL, FLOOR)),
        Case(
            replace(hundred, is_updated=True),
            FAR,
            (OURS, BUILT_IN, IDLE, KUBECTL, FLOOR),
        ),
        Case(chart, FAR, (OURS, HELM)),
        Case(fifty, FAR, (OURS, KUBECTL)),
        *_of_shared_data(hundred),
        Case(hundred_v2, FAR, V2_PEERS),
        Case(replace(hundred_v2, name=CHART_V2, is_chart=True), FAR, V2_PEERS),
    ]
    if short:
        return usual
    large = [
        Case(packages.generated(name, packages.mixed(count)), LOOPBACK, (OURS,), True)
        for name, count in ((THOUSAND, 1000), (TEN_THOUSAND, 10_000))
    ]
    return [*usual, *large, FLEET_CASE, SITES_CASE]
