import gzip
import hashlib
import itertools
import time

import pytest

from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.artifacts import Artifact, Artifacts, files_in
from tacker_k8s_driver.settings import Settings
from tests.functional.lab import serving

DATA = b"# nothing\n"


def package(folder, path, algorithm="SHA-256", **limits):
    digest = hashlib.new(algorithm.replace("-", "").lower(), DATA).hexdigest()
    return Artifacts(
        [Artifact(path, algorithm, digest)], files_in(folder), Settings(**limits)
    )


def refusal(folder, path, **limits):
    with pytest.raises(DriverError) as raised:
        package(folder, path, **limits).read(path)
    return str(raised.value)


@pytest.mark.parametrize("algorithm", ["SHA-224", "sha-256", "SHA-384", "Sha-512"])
def test_each_hash_is_checked(tmp_path, algorithm):
    (tmp_path / "a").write_bytes(DATA)
    assert package(tmp_path, "a", algorithm).read("./a") == DATA
    (tmp_path / "a").write_bytes(DATA + b" ")
    assert (
        refusal(tmp_path, "a", algorithm=algorithm)
        == f"a: does not match its {algorithm} hash"
    )


@pytest.mark.parametrize("path", ["../outside", "link", "folder/outside", "ABSOLUTE"])
def test_no_path_or_link_leads_out(tmp_path, path):
    (outside := tmp_path / "outside").write_bytes(DATA)
    (inside := tmp_path / "package").mkdir()
    (inside / "link").symlink_to(outside)
    (inside / "folder").symlink_to(tmp_path)
    assert "leads out of the package" in refusal(
        inside, path.replace("ABSOLUTE", str(outside))
    )


def test_files_with_no_object_are_a_problem(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    assert [str(p) for p in package(tmp_path, "a").manifests(["a"]).problems] == [
        "a: no object is defined"
    ]


def test_only_http_is_fetched_even_after_a_redirect(tmp_path):
    (file := tmp_path / "a").write_bytes(DATA)
    assert "only http and https" in refusal(tmp_path, file.as_uri())

    def redirect(handler):
        if handler.path != "/data":
            handler.status, handler.extra = (
                302,
                {"Location": "/data" if handler.path == "/ok" else file.as_uri()},
            )
        return DATA

    with serving(redirect) as url:
        assert package(tmp_path, f"{url}/ok").read(f"{url}/ok") == DATA
        assert "the download failed" in refusal(tmp_path, f"{url}/bad")


def test_a_download_is_hashed_as_it_was_sent(tmp_path):
    body = gzip.compress(DATA)

    def encoded(handler):
        handler.extra = {"Content-Encoding": "gzip"}
        return body

    with serving(encoded) as url:
        listed = [Artifact(url, "SHA-256", hashlib.sha256(body).hexdigest())]
        assert Artifacts(listed, files_in(tmp_path), Settings()).read(url) == body


def test_an_endless_download_stops_at_the_size_limit(tmp_path):
    with serving(lambda _: itertools.repeat(b"#" * 4096, 100_000)) as url:
        assert "max_file_size" in refusal(tmp_path, url, max_file_size=10_000)


def test_a_dripping_download_stops_at_the_time_limit(tmp_path):
    with serving(lambda _: (time.sleep(0.05) or b"#" for _ in range(200))) as url:
        assert "fetch_timeout" in refusal(tmp_path, url, fetch_timeout=0.3)


def test_a_failed_download_shows_no_credentials(tmp_path):
    with serving(lambda _: None) as url:
        secret_url = url.replace("//", "//user:pass@") + "/a?token=b"
        assert (
            refusal(tmp_path, secret_url)
            == f"{url}/a: the download failed with HTTP 404"
        )
    assert "token" not in refusal(tmp_path, secret_url)
