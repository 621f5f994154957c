"""What an instantiate asks of the API server, which timing does not change."""

import collections

import pytest

from benchmark import packages
from tests import objects as o

pytestmark = pytest.mark.usefixtures("sandbox_only")


def requests_to_instantiate(lab, *files):
    proxy = lab.proxy()
    cnf = lab.cnf(*files, vim=proxy.vim).up()
    made = list(proxy.requests)
    cnf.down()

    def purpose(request):
        if request.method == "POST":
            return "create" if request.is_write else "dry run"
        return (
            "watch"
            if request.is_watch
            else "list"
            if "limit" in request.query
            else request.path
        )

    return collections.Counter(map(purpose, made))


@pytest.mark.parametrize("count", [5, 100])
def test_two_requests_an_object_and_a_few_for_each_kind(lab, count):
    # Deployments, ReplicaSets, Pods and Events are each listed and watched.
    assert requests_to_instantiate(lab, *packages.mixed(count)) == {
        "dry run": count,
        "create": count,
        "list": 4,
        "watch": 4,
        "/api/v1": 1,
        "/apis/apps/v1": 1,
    }


def test_a_longer_wait_adds_no_request(lab):
    quick, slow = (
        requests_to_instantiate(lab, o.deployment("a", f"slow-{n}")) for n in (1, 8)
    )
    assert quick == slow
