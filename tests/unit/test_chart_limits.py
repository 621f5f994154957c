"""Small charts and records that claim to be huge."""

import base64
import gzip
import tarfile
import tracemalloc

import pytest

from tacker_k8s_driver.helm import archive
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.records import Revision
from tacker_k8s_driver.model.objects import Secret
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.settings import MIB
from tests import objects as o

GIB = 1024 * MIB
# Gzip members follow one another, so this many times over is that many MiB.
ONE_MIB = gzip.compress(b"a" * MIB)
METADATA = {"c/Chart.yaml": b"{apiVersion: v2, name: c, version: 1.0.0}"}


def header(kind, size, name="c/a", **pax):
    entry = tarfile.TarInfo(name)
    entry.type, entry.size, entry.pax_headers = kind, size, pax
    return gzip.compress(entry.tobuf(tarfile.PAX_FORMAT if pax else tarfile.GNU_FORMAT))


def nested(depth):
    inner = {"c/charts/c.tgz": nested(depth - 1)} if depth else {}
    return archive.packed(METADATA | inner)


def sparse():
    sizes = {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(GIB)}
    return header(tarfile.REGTYPE, 0, **sizes)


LONG_NAME = header(tarfile.GNUTYPE_LONGNAME, GIB) + ONE_MIB * 1024
BOMBS = {
    "name": (LONG_NAME, "headers of over 16 KiB"),
    "later name": (header(tarfile.REGTYPE, 0) + LONG_NAME, "headers of over"),
    "link": (header(tarfile.GNUTYPE_LONGLINK, GIB) + ONE_MIB * 1024, "headers of over"),
    "pax": (header(tarfile.XHDTYPE, GIB) + ONE_MIB * 1024, "headers of over"),
    "global pax": (header(tarfile.XGLTYPE, GIB) + ONE_MIB * 1024, "headers of over"),
    "chain": (header(tarfile.GNUTYPE_LONGNAME, 0) * 5000, "headers of over"),
    "file": (header(tarfile.REGTYPE, GIB) + ONE_MIB * 1024, "over 100 MiB"),
    "unknown type": (header(b"Z", GIB) + ONE_MIB * 1024, "over 100 MiB"),
    "negative size": (header(tarfile.REGTYPE, -512), "no .tgz"),
    "sparse": (sparse(), "no .tgz"),
    "no tar": (ONE_MIB * 1024, "no .tgz"),
    "subchart": (archive.packed({"c/charts/s.tgz": LONG_NAME}), "headers of over"),
    "depth": (nested(11), "nested over 10 deep"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_before_it_is_unpacked(name):
    data, says = BOMBS[name]
    tracemalloc.start()
    try:
        with pytest.raises(DriverError, match=says):
            Chart(data)
        assert tracemalloc.get_traced_memory()[1] < 10 * MIB
    finally:
        tracemalloc.stop()


def test_subcharts_share_the_limit():
    subchart = header(tarfile.REGTYPE, 60 * MIB) + ONE_MIB * 60
    assert len(Chart(subchart).files["c/a"]) == 60 * MIB
    with pytest.raises(DriverError, match="over 100 MiB"):
        Chart(archive.packed({f"c/charts/{n}.tgz": subchart for n in "ab"}))


def test_long_names_and_many_files_are_sound():
    files = {f"c/templates/{'é' * 200}{n}": b"x" * n for n in range(600)}
    assert Chart(archive.packed(files)).files == files


def test_a_release_record_is_not_unpacked_without_end():
    packed = gzip.compress(b'{"name": "') + ONE_MIB * 101 + gzip.compress(b'"}')
    data = {"release": base64.b64encode(base64.b64encode(packed)).decode()}
    with pytest.raises(DriverError, match="no readable Helm release"):
        _ = Revision(Secret(o.obj("v1", "Secret", "a", data=data))).release
