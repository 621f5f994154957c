"""Image names follow the reference grammar, and rules match whole components."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.package import image_names
from tacker_k8s_driver.package.customization import ImageRule
from tacker_k8s_driver.package.image_names import Image
from tacker_k8s_driver.rules import images
from tests import objects as o

DIGEST = "sha256:" + "ab" * 32
REGISTRIES = st.sampled_from(
    ["localhost", "localhost:5000", "ghcr.io", "a:1", "10.0.0.1:443", "[fd00::1]:5000"]
)
COMPONENTS = st.from_regex(r"[a-c0-1]{1,2}((_|__|-|--)[a-c]{1,2})?", fullmatch=True)
PATHS = st.lists(COMPONENTS, min_size=1, max_size=4)
VERSIONS = st.sampled_from(["", ":5000", ":v1.2-A_b", f"@{DIGEST}", f":1@{DIGEST}"])


@pytest.mark.parametrize(
    ("written", "whole"),
    [
        ("nginx", "docker.io/library/nginx"),
        ("nginx:5000", "docker.io/library/nginx"),
        ("localhost", "docker.io/library/localhost"),
        ("my.app", "docker.io/library/my.app"),
        ("bitnami/mongodb:4", "docker.io/bitnami/mongodb"),
        ("docker.io/nginx", "docker.io/library/nginx"),
        ("index.docker.io/library/nginx", "docker.io/library/nginx"),
        ("localhost/a", "localhost/a"),
        ("host:5000/a:5000", "host:5000/a"),
        ("Host/a", "host/a"),
        (f"ghcr.io/a/b:1@{DIGEST}", "ghcr.io/a/b"),
    ],
)
def test_a_name_is_spelt_out_as_a_runtime_does(written, whole):
    assert "/".join(image_names.components(Image.parse(written).name)) == whole


@pytest.mark.parametrize(
    "written",
    ["", "A", "a/B", "a//b", "a/", "a:", "a:-1", "a___b", "a@sha256:1", "a b"],
)
def test_what_the_grammar_refuses_is_no_image(written):
    assert Image.parse(written) is None


@given(REGISTRIES, PATHS, VERSIONS, st.integers(0, 4))
def test_a_prefix_is_replaced_and_the_rest_stays(registry, path, version, cut):
    written = "/".join([registry, *path]) + version
    rule = ImageRule("/".join([registry, *path[:cut]]), "m.org:1/x")
    assert str(Image.parse(written)) == written
    assert (
        images.rewritten(written, [rule])
        == "/".join(["m.org:1/x", *path[cut:]]) + version
    )


@given(REGISTRIES, PATHS, VERSIONS, st.integers(1, 4))
def test_a_part_of_a_component_matches_nothing(registry, path, version, cut):
    prefix = "/".join([registry, *path[:cut]])
    written = "/".join([f"{prefix}x", *path[cut:]]) + version
    assert images.rewritten(written, [ImageRule(prefix, "m.org")]) == written


@given(COMPONENTS, st.data())
def test_every_spelling_of_a_hub_name_matches_every_other(name, data):
    starts = st.sampled_from(["", "library/", "docker.io/", "index.docker.io/library/"])
    written, rule = (data.draw(starts) + name for _ in range(2))
    assert images.rewritten(f"{written}:1", [ImageRule(rule, "m.org/x")]) == "m.org/x:1"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("ghcr.io/acme/amf:v1", "m.org/acme/amf:v9"),
        (f"ghcr.io/acme/amf@{DIGEST}", "m.org/acme/amf:v9"),
        ("ghcr.io/acme/upf:v1", f"m.org/acme/upf@{DIGEST}"),
        ("ghcr.io/other/amf:v1", "all.org/other/amf:v1"),
        ("ghcr.io:443/acme/amf", "ghcr.io:443/acme/amf"),
        ("bitnami/mongodb:4", "m.org/b/mongodb:4"),
    ],
)
def test_the_longest_match_decides_each_part(written, expected):
    rules = [
        ImageRule("ghcr.io/acme/amf", new_tag="v9"),
        ImageRule("ghcr.io/acme/upf", digest=DIGEST),
        ImageRule("ghcr.io/acme", "m.org/acme"),
        ImageRule("ghcr.io", "all.org"),
        ImageRule("bitnami", "m.org/b"),
    ]
    assert images.rewritten(written, rules) == expected


TEMPLATE = {"template": {"spec": o.pod_spec("a", imagePullSecrets=[{"name": "own"}])}}


@pytest.mark.parametrize(
    "body",
    [
        o.obj("v1", "Pod", "p", **TEMPLATE["template"]),
        o.obj("v1", "PodTemplate", "p", **TEMPLATE),
        o.obj("batch/v1", "CronJob", "p", spec={"jobTemplate": {"spec": TEMPLATE}}),
        o.custom("a.org", "p", spec={"workers": [TEMPLATE]}),
    ],
)
def test_every_pod_template_is_found(body):
    made = images.applied(body, [ImageRule("a", new_tag="2")], ["own", "new"])
    assert images.of(made) == ["a:2"]
    assert "[{'name': 'own'}, {'name': 'new'}]" in str(made)
    assert images.of(body) == ["a"]
