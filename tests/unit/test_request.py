import pytest

from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.request import FILES, Request, with_overrides
from tacker_k8s_driver.settings import Settings

RELEASE = {"helmreleasename": "a", "helmchartfile_path": "a.tgz"}
FAR = {"helmreleasename": "a", "exthelmchart": "TRUE", "helmchartname": "c"}


def helm(*releases):
    return {"use_helm": True, "using_helm_install_param": list(releases)}


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({}, FILES),
        ({FILES: []}, FILES),
        ({FILES: [1]}, FILES),
        ({FILES: {"a": 1}}, FILES),
        ({FILES: "a", "namespace": "a/../b"}, "namespace"),
        ({FILES: "a", "vdu_mapping": ["a"]}, "vdu_mapping"),
        ({FILES: "a", "vdu_mapping": {"V": "a"}}, "vdu_mapping.V"),
        (helm(), "using_helm_install_param"),
        (helm("a"), "helmreleasename"),
        (helm(RELEASE, RELEASE), "names a release twice"),
        (helm(FAR | {"exthelmrepo_url": "file:///etc"}), "exthelmrepo_url"),
        (helm(FAR | {"helmchartname": "--x"}), "helmchartname"),
        (
            helm(RELEASE) | {"helm_replica_values": {"x": "a=1,b"}},
            "helm_replica_values.x",
        ),
    ],
)
def test_a_bad_parameter_is_named(params, named):
    with pytest.raises(DriverError, match=f"^additionalParams.*{named}"):
        Request.parse(params)


def test_use_helm_false_as_text_means_the_files():
    assert Request.parse(helm(RELEASE) | {"use_helm": "false", FILES: "a"}).files == (
        "a",
    )


def test_a_request_overrides_three_options_and_no_other():
    params = {
        "ready_timeout": "5",
        "failure_grace": 0,
        "helm_binary": "sh",
        "max_objects": 1,
    }
    assert with_overrides(Settings(), params) == Settings(
        ready_timeout=5, failure_grace=0
    )


@pytest.mark.parametrize("seconds", ["soon", 0, -1, "nan", "inf", True, []])
def test_a_bad_timeout_is_refused(seconds):
    with pytest.raises(DriverError, match="delete_timeout: must be a number"):
        with_overrides(Settings(), {"delete_timeout": seconds})
