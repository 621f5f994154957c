from hypothesis import HealthCheck, settings

from sandbox import programs

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    add = parser.getgroup("tacker-k8s-driver").addoption
    add("--kubeconfig", help="test on this cluster instead of the sandbox's")
    add(
        "--kubernetes", default=programs.NEWEST_KUBERNETES, help="the sandbox's version"
    )
    add("--helm", default=programs.NEWEST_HELM, help="the conductor's version")
    add("--mysql", action="store_true", help="run every test on MySQL and RabbitMQ")
    add("--stock-conductor", action="store_true", help="and so leave out v2")
    add("--api", default="v1", help="for the tests that do not choose one")
    add(
        "--full-sweep",
        nargs="?",
        default="",
        const="instantiate,scale,heal,whole heal,terminate,update,restore,repair",
        metavar="OPERATIONS",
        help="inject each fault at each request, of all operations or of these",
    )
    add("--sweep-share", type=float, default=1, help="take this share of a full sweep")
