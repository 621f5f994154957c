"""Which of the cluster's records counts, and how much of the history Tacker gets."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.engine import revision_records
from tacker_k8s_driver.engine.revision_records import CurrentRevision
from tacker_k8s_driver.model.applied import AppliedRevision, RestorePoint
from tacker_k8s_driver.model.objects import view_of
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import InstanceRevision


def secrets(sequence, number, coming_from=None, **fields):
    revision = AppliedRevision({"revision": number, "vnfdId": "v", **fields})
    before = {"revision": {"revision": coming_from, "vnfdId": "v"}}
    point = RestorePoint(before) if coming_from else None
    made = revision_records.as_secrets("i", "n", sequence, revision, point)
    return list(map(view_of, made))


def read(found, number):
    records = revision_records.of_secrets(found, CurrentRevision(number, "v"))
    applied = records.applied and records.applied.revision.number
    return applied, [record.revision.number for record in records.pending]


@pytest.mark.parametrize(
    ("stored", "number", "expected"),
    [
        ([], 1, (None, [])),
        ([(1, 1)], 1, (1, [])),
        ([(1, 1), (2, 2, 1)], 1, (1, [2])),
        ([(1, 2, 1)], 1, (None, [2])),
        # The commit came, and the conductor died before it could mark the record.
        ([(1, 1), (2, 2, 1)], 2, (2, [])),
        ([(1, 1), (2, 2, 1), (3, 2, 1), (4, 2, 2)], 2, (2, [2])),
        # A repair has no commit.
        ([(1, 1), (2, 1, 1)], 1, (1, [1])),
        ([(9, 2, 1), (10, 1)], 1, (1, [])),
    ],
)
def test_which_record_is_the_applied_one(stored, number, expected):
    assert read([s for entry in stored for s in secrets(*entry)], number) == expected


def test_a_record_that_lacks_a_part_does_not_count():
    parts = secrets(2, 2, noise=random.Random(0).randbytes(2_000_000).hex())
    assert len(parts) == 3
    assert read([*secrets(1, 1), *reversed(parts)], 2) == (2, [])
    for lost in parts:
        assert read([*secrets(1, 1), *(p for p in parts if p is not lost)], 2) == (
            1,
            [],
        )


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3)
    ),
)


@given(JSON)
def test_any_manifest_comes_back_as_it_was(body):
    records = revision_records.of_secrets(secrets(1, 1, body=body), CurrentRevision())
    assert records.applied.revision.raw["body"] == body


def history(*sizes):
    return [
        InstanceRevision(n, "v", {"a": "x" * size}) for n, size in enumerate(sizes, 1)
    ]


def test_the_oldest_revisions_make_room():
    stored = revisions.to_stored(history(*[revisions.LARGEST // 5] * 10))
    assert [entry["revision"] for entry in stored[revisions.KEY]] == [8, 9, 10]
    assert len(json.dumps(stored)) <= revisions.LARGEST


def test_the_previous_revision_never_does():
    with pytest.raises(DriverError, match="with the previous revision"):
        revisions.to_stored(history(*[revisions.LARGEST // 3] * 2))
