import pytest

from tacker_k8s_driver.kube.reflector import Listed
from tacker_k8s_driver.model.objects import KubeObject

ASKED_AT, BEFORE, AFTER = 100, 99, 101


@pytest.mark.parametrize(
    ("of_list", "of_object", "known_since", "is_gone"),
    [
        (7, "5", BEFORE, True),
        # It was deleted while the list was under way, so no watch will report it.
        (7, "5", AFTER, True),
        (7, "7", AFTER, True),
        (7, "8", BEFORE, False),
        (7, "8", AFTER, False),
        (0, "5", BEFORE, True),
        (0, "5", AFTER, False),
        (7, "opaque", BEFORE, True),
        (7, "opaque", AFTER, False),
    ],
)
def test_an_object_that_a_list_lacks(of_list, of_object, known_since, is_gone):
    obj = KubeObject({"metadata": {"resourceVersion": of_object}})
    assert Listed([], of_list, ASKED_AT).is_later_than(obj, known_since) is is_gone
