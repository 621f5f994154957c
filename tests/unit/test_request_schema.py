"""The request's JSON Schema takes just what the driver takes.

Each case is a valid request with one value changed, added or removed. Left out is what
no schema can tell: what a package's defaults may supply, a misspelt key, a repeated
release, and seconds as text that are too many or have an exponent.
"""

import copy
import functools
import json
import operator
from dataclasses import replace

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.request import (
    FILES,
    KEEP_DATA,
    RELEASES,
    Request,
    switch,
    with_overrides,
)
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources import editing
from tests.shared import ROOT

VALIDATOR = jsonschema.Draft202012Validator(
    json.loads((ROOT / "etc/request.schema.json").read_text())
)
LOCAL = {"helmreleasename": "a", "helmchartfile_path": "a.tgz"}
REMOTE = {
    "helmreleasename": "a",
    "exthelmchart": "TRUE",
    "exthelmrepo_url": "oci://a/b",
    "helmchartname": "a",
    "helmchartversion": "^1",
    "helmrepo_secret": "a",
    "helmrepositoryname": "a",
}
VALUES = {
    "helmvalues": {},
    "helmvalues_files": ["a"],
    "helmvalues_from": [{"secret": "a", "key": "a"}],
    "helmparameter": "a=1",
}
PATCH = {
    "target": {"kind": "A", "name": "a", "namespace": "a"},
    "patch": [
        {"op": "add", "path": "/a", "value": 1},
        {"op": "move", "path": "/a", "from": "/b"},
    ],
}
IMAGE = {"name": "a", "new_name": "b:1/c", "new_tag": "1", "digest": f"sha256:{0:064}"}
VARIABLES = {
    "variables": {"A": 1},
    "variables_from": [{"config_map": "a"}],
    "required_variables": {"A": "why"},
}
EDITS = {
    "contents": {},
    "request": {RELEASES: [{"helmreleasename": "a"}]},
    "unset": ["a"],
    "variables_file": {"B": 1},
    "helmvalues_file": {},
    "helmparameter": [],
    "helmvalues_from": [{"secret": "a"}],
}
VALID = [
    {FILES: ["a"], "namespace": "a", "create_namespace": True, "on_drift": "repair"},
    {"keep_data": "true", "adopt": False, "run_tests": True},
    {"ready_timeout": 1, "failure_grace": 0, "delete_timeout": "5"},
    {"vdu_mapping": {"V": {"kind": "A", "name": "a", "helmreleasename": "a"}}},
    {"helm_replica_values": {"a": "b.c"}},
    {"use_helm": True, RELEASES: [LOCAL | VALUES], "release_name": "b"},
    {"use_helm": True, RELEASES: [REMOTE]},
    {"use_helm": "false", RELEASES: []},
    {"customize": VARIABLES | {"image_pull_secrets": ["a"]}},
    {"customize": {"patches": [PATCH]}},
    {"customize": {"images": [IMAGE, {"name": "a", "new_tag": "1"}]}},
    {"update": {"vnfdId": "a", "params": {}, "if_revision": 1, "on_failure": "keep"}},
    {"update": {"revision": "2", "params": {}, "edits": {"unset": []}}},
    {"update": {"replace": True, "run_tests": "false"}},
    {"update": {"only": ["Pod a/b"]}},
    {"update": {"soak": 5}},
    {"update": {"edits": EDITS | VARIABLES}},
]
CHANGES = [
    *(None, True, False, 0, 1, -1, 0.5, 2592001, 10**9, [], {}),
    *("", "a", "A", "a b", "a=1", "a.b", "-a", "/a", "/~", "a:1", "a" * 54, "a" * 64),
    *("0", "7", "0.5", "1.5", "tRUE", "soon", "keep", "copy", "remove", "https://a"),
    *(["a"], [""], [1], [None], [{}], {"a": "b"}, {"a": None}, {"a b": 1}),
    ...,  # removes it
]
MORE_KEYS = ("other", "secret", "key", "soak", "variables_file")
# The driver takes any other word for false here, and the schema flags it as a slip.
SWITCHES = ("use_helm", "exthelmchart")
FROM_DEFAULTS = ("needs a namespace", "is missing; list")
OF_A_CHART = (RELEASES, "helmchartfile_path", "helmchartname", "exthelmrepo_url")


def places(value, path=()):
    if isinstance(value, dict):
        yield from ((*path, key) for key in MORE_KEYS if key not in value)
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


PLACES = [
    (params, path)
    for params in VALID
    for path in places(params)
    if path[-1] not in SWITCHES
]


def changed(params, path, value):
    params = copy.deepcopy(params)
    parent = functools.reduce(operator.getitem, path[:-1], params)
    parent[path[-1]] = value
    if value is ...:
        del parent[path[-1]]
    return params


def check_as_the_driver_does(params):
    if "update" in params:
        update = Update.parse(params["update"])
        raise_if_any(update.problems)
        # Whether these apply depends on the instance.
        edits = replace(update.edits, contents={}, request={}, unset=())
        instance = {FILES: "a", "use_helm": True, RELEASES: [LOCAL]}
        params = editing.edited(instance, edits, Defaults())
    switch(params, KEEP_DATA)
    with_overrides(Settings(), params)
    request = Request.parse({FILES: "a"} | params)
    raise_if_any(request.customization.problems)
    for release in request.releases:
        values.parse(release.values)


@settings(max_examples=1000)
@given(st.sampled_from(PLACES), st.sampled_from(CHANGES))
def test_the_schema_and_the_driver_agree(place, value):
    valid, path = place
    params, refusal = changed(valid, path, value), ""
    try:
        check_as_the_driver_does(params)
    except DriverError as error:
        refusal = str(error)
    needs_defaults = any(words in refusal for words in FROM_DEFAULTS) or (
        value is ... and path[-1] in OF_A_CHART
    )
    if not needs_defaults:
        assert VALIDATOR.is_valid({"additionalParams": params}) == (not refusal)
