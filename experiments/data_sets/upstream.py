"""Downloads files from a GitHub repository at one commit, and verifies them."""

import hashlib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import pooch

FILE_URL = "https://raw.githubusercontent.com/{repository}/{commit}/{path}"
ARCHIVE_URL = "https://github.com/{repository}/archive/{commit}.zip"

Downloads = Sequence[Path | zipfile.Path]

pooch.get_logger().setLevel("WARNING")  # it would announce every file and its scratch folder


class DownloadError(Exception):
    """A file could not be fetched, or is not the one expected."""


@dataclass(frozen=True)
class Files:
    """A few files, fetched one by one."""

    repository: str
    commit: str
    sha256_by_path: Mapping[str, str]

    @contextmanager
    def download(self, folder: Path) -> Iterator[Downloads]:
        yield [
            retrieve(self.url_of(path), sha256, folder)
            for path, sha256 in self.sha256_by_path.items()
        ]

    def url_of(self, path: str) -> str:
        return FILE_URL.format(repository=self.repository, commit=self.commit, path=path)


@dataclass(frozen=True)
class Archive:
    """Very many files, taken from the repository's archive in one request.

    GitHub does not promise the same archive byte for byte, so `sha256` is the `joint_sha256` of
    the files whose paths match `pattern`.
    """

    repository: str
    commit: str
    pattern: str
    sha256: str

    @contextmanager
    def download(self, folder: Path) -> Iterator[Downloads]:
        url = ARCHIVE_URL.format(repository=self.repository, commit=self.commit)
        try:
            with zipfile.ZipFile(retrieve(url, None, folder)) as archive:
                files = self.matching_files(archive)
                if joint_sha256(files) != self.sha256:
                    raise wrong_checksum(url)
                yield list(files.values())
        except zipfile.BadZipFile as error:
            raise wrong_checksum(url) from error

    def matching_files(self, archive: zipfile.ZipFile) -> dict[str, zipfile.Path]:
        root = zipfile.Path(archive)
        # An archive wraps the repository in one folder, named after the commit.
        names = {name.partition("/")[2]: name for name in archive.namelist()}
        return {
            path: root / names[path]
            for path in sorted(names)
            if fnmatchcase(path, self.pattern) and not path.endswith("/")
        }


def joint_sha256(files: Mapping[str, Path | zipfile.Path]) -> str:
    """The SHA-256 of what `sha256sum` prints for these paths, so it covers names and contents."""
    listing = "".join(
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {path}\n" for path, file in files.items()
    )
    return hashlib.sha256(listing.encode()).hexdigest()


def retrieve(url: str, sha256: str | None, folder: Path) -> Path:
    try:
        return Path(pooch.retrieve(url, sha256, path=folder))
    except OSError as error:  # which includes every error of the HTTP client
        response = getattr(error, "response", None)
        reason = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise DownloadError(
            f"{url} could not be downloaded ({reason}); check the network, or set JAXNLP_DATA"
        ) from error
    except ValueError as error:
        raise wrong_checksum(url) from error


def wrong_checksum(url: str) -> DownloadError:
    return DownloadError(f"{url} has the wrong SHA-256 checksum, so it was discarded")
