"""Looks into a packaged chart, for what helm has no command to tell."""

import gzip
import hashlib
import io
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, cast

from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import values_files
from tacker_k8s_driver.settings import MIB, Settings

# Helm's own limit on a chart, unpacked.
LARGEST = 100 * MIB
# For all the headers of one file: its long name, and its pax records.
_LARGEST_HEADERS = 16 * 1024
_CRD_FILE = re.compile(r"[^/]+/(charts/[^/]+/)*crds/.*")
_TEMPLATE = re.compile(r"[^/]+/(charts/[^/]+/)*templates/.*")
_SUBCHART = re.compile(r"[^/]+/(charts/[^/]+/)*charts/[^/]+\.tgz")
_DEEPEST = 10


def packed(files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), compresslevel=1, mtime=0)


def check_size(size: int) -> None:
    if size > LARGEST:
        raise DriverError(f"the chart unpacks to over {LARGEST // MIB} MiB")


class _Unpacking:
    """Counts the bytes of a chart and its subcharts before they are decompressed."""

    def __init__(self) -> None:
        self._size = 0

    def count(self, size: int) -> None:
        if size < 0:
            raise tarfile.ReadError
        self._size += size
        check_size(self._size)

    def files(self, data: bytes) -> Iterator[tuple[str, bytes]]:
        stream = _MeteredStream(data, self)
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
            for entry in archive:
                if entry.issparse() or entry.size < 0:
                    raise tarfile.ReadError
                check_size(self._size + entry.size)
                if entry.isfile() and (content := archive.extractfile(entry)):
                    stream.allowance = entry.size
                    yield entry.name, content.read()
                stream.allowance = _LARGEST_HEADERS
                # Helm ignores global records, which tarfile copies to each entry.
                cast(dict[str, str], archive.pax_headers).clear()


class _MeteredStream:
    """tarfile reads as much as a header claims, before it shows the entry."""

    def __init__(self, data: bytes, unpacking: _Unpacking) -> None:
        self._stream = gzip.GzipFile(fileobj=io.BytesIO(data))
        self._unpacking = unpacking
        # What may yet be read for the present headers or content.
        self.allowance = _LARGEST_HEADERS

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if self.allowance < 0:
            limit = f"{_LARGEST_HEADERS // 1024} KiB"
            raise DriverError(f"a file of the chart has tar headers of over {limit}")
        self._unpacking.count(size)
        return self._stream.read(size)

    def seek(self, position: int) -> int:
        self._unpacking.count(position - self.tell())
        return self._stream.seek(position)

    def tell(self) -> int:
        return self._stream.tell()


class Chart:
    """A chart's .tgz, with the files of its subcharts among its own."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._files: dict[str, bytes] = {}
        try:
            self._unpack(_Unpacking(), data, "", 0)
        except (
            tarfile.TarError,
            OSError,
            EOFError,
            LookupError,
            ValueError,
            zlib.error,
        ):
            raise DriverError(
                "the chart is no .tgz, as `helm package` writes"
            ) from None

    def _unpack(
        self, unpacking: _Unpacking, data: bytes, folder: str, depth: int
    ) -> None:
        if depth > _DEEPEST:
            raise DriverError(f"the chart's subcharts are nested over {_DEEPEST} deep")
        for name, content in unpacking.files(data):
            top, _, rest = name.replace("\\", "/").partition("/")
            path = f"{folder or top}/{rest}"
            if _SUBCHART.fullmatch(path):
                self._unpack(unpacking, content, path.removesuffix(".tgz"), depth + 1)
            else:
                self._files[path] = content

    @property
    def digest(self) -> str:
        """The same for the same files, however they were packed."""
        digest = hashlib.sha256()
        for path, data in sorted(self._files.items()):
            digest.update(
                f"{path.partition('/')[2]} {len(data)} ".encode(errors="replace") + data
            )
        return digest.hexdigest()

    @property
    def files(self) -> Mapping[str, bytes]:
        """By path, which starts with the chart's folder."""
        return self._files

    def _yaml(self, path: str) -> Json:
        return values_files.chart_values(path, self._files.get(path, b""), Settings())

    def _folders(self, pattern: str) -> list[str]:
        """Return the folders of that form which hold a chart."""
        found = (re.fullmatch(rf"({pattern})/Chart\.yaml", p) for p in self._files)
        return sorted(match[1] for match in found if match)

    @property
    def _top(self) -> str:
        if not (folders := self._folders("[^/]+")):
            raise DriverError("the archive has no Chart.yaml, so it is no chart")
        return folders[0]

    @property
    def name(self) -> str:
        return str(self._yaml(f"{self._top}/Chart.yaml").get("name") or self._top)

    @property
    def version(self) -> str:
        return str(self._yaml(f"{self._top}/Chart.yaml").get("version") or "")

    def default_values(self, folder: str = "") -> Json:
        """Return its values.yaml, over those of its subcharts."""
        folder, below = folder or self._top, {}
        dependencies = each(self._yaml(f"{folder}/Chart.yaml"), "dependencies")
        for subchart in self._folders(f"{re.escape(folder)}/charts/[^/]+"):
            name = self._yaml(f"{subchart}/Chart.yaml").get("name")
            keys = [
                d.get("alias") or name for d in dependencies if d.get("name") == name
            ]
            for key in keys or [name]:
                below[str(key)] = self.default_values(subchart)
        return dict(values_files.overlaid(below, self._yaml(f"{folder}/values.yaml")))

    def _mentions(self, word: bytes) -> bool:
        # A value may be a template too.
        return any(word in data for data in self._files.values() if b"{{" in data)

    @property
    def uses_lookup(self) -> bool:
        return self._mentions(b"lookup ")

    @property
    def asks_cluster(self) -> bool:
        return self.uses_lookup or self._mentions(b".Capabilities")

    @property
    def likely_objects(self) -> int:
        """A guess, as a template may loop, or be switched off."""
        templates = (d for p, d in self._files.items() if _TEMPLATE.fullmatch(p))
        return sum(data.count(b"\nkind:") for data in templates)

    def source_of(self, template: str) -> bytes:
        """Return a template that a rendering names, with the helpers it may use."""
        name = "/templates/" + template.rpartition("/templates/")[2]
        own = b"".join(data for p, data in self._files.items() if p.endswith(name))
        if not re.search(rb"\b(include|template)\b", own):
            return own
        return own + b"".join(data for p, data in self._files.items() if "/_" in p)

    def only_crds(self) -> "Chart | None":
        """Return the chart without its templates, if it has a crds/ folder.

        Rendering that gives the CRDs of just the subcharts that are switched on.
        """
        if not any(map(_CRD_FILE.fullmatch, self._files)):
            return None
        kept = {
            p: data for p, data in self._files.items() if not _TEMPLATE.fullmatch(p)
        }
        return Chart(packed(kept))
