"""The downloader behind every dataset and model: timeouts, retries, mirrors, hashes and a cache."""

import hashlib
import logging
import shutil
import tempfile
import time
import zipfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from d2l_ext import settings
from d2l_ext.datasets import mirrors

DEFAULT_RETRIES = 5  # As in Gluon's `download`.
_TIMEOUT_SECONDS = 15  # To connect, and then for each read. Also the longest delay before a retry.
_FIRST_DELAY_SECONDS = 0.5  # Doubles with each retry.
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}


class DownloadError(OSError):
    """No source provided the file."""


class _Failure(NamedTuple):
    cause: str
    is_transient: bool = False
    retry_after: float = 0  # The delay that the server asked for, in seconds.


def download(
    url: str,
    target: Path,
    sha1: str | None = None,
    *,
    zipped: bool = False,
    verify: bool = True,
    retries: int = DEFAULT_RETRIES,
) -> None:
    """Atomically save the file at `url` as `target`, unless `target` already has the hash `sha1`.

    With `zipped`, `url` is a zip archive and the file is its member named like `target`. `verify`
    checks TLS certificates. A source with a transient failure is tried up to `retries` more times.
    A file with a hash is also copied to the cache, for other copies of the book.
    """
    if retries < 0:
        raise ValueError(f"retries must be non-negative; got {retries}")
    cached = settings.get_cache_directory() / "downloads" / sha1 if sha1 else None
    if sha1 and has_sha1(target, sha1) and not _is_hard_link(target, cached):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".downloading-") as staging:
        file = Path(staging, target.name)
        if sha1 and cached and has_sha1(cached, sha1):
            shutil.copyfile(cached, file)
        elif failures := _fetch_from_any(url, file, sha1, zipped, verify, retries):
            raise DownloadError(_format_error(failures, target, sha1, zipped))
        elif cached:
            _store_in_cache(file, cached)
        if sha1 and target.exists() and not has_sha1(target, sha1):
            _back_up(target)
        file.replace(target)


def has_sha1(path: Path, sha1: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest() == sha1.lower()


def _is_hard_link(path: Path, cached: Path | None) -> bool:
    """Return whether `path` shares its inode with `cached`, as earlier releases left downloads."""
    return bool(cached and cached.is_file() and not path.is_symlink() and path.samefile(cached))


def _fetch_from_any(
    url: str, file: Path, sha1: str | None, zipped: bool, verify: bool, retries: int
) -> dict[str, _Failure]:
    """Download `file` from `url` or a mirror. Return each source's last failure if all fail."""
    sources = list(dict.fromkeys([url, *mirrors.MIRRORS.get(sha1 or "", ())]))
    failures: dict[str, _Failure] = {}
    for attempt in count():
        for source in sources:
            settings.warn_once(f"downloading {file.name} from {source}")
            if not (failure := _try_source(source, file, sha1, zipped, verify)):
                return {}
            failures[source] = failure
        sources = [source for source in sources if failures[source].is_transient]
        if not sources or attempt >= retries:
            break
        requested_delay = min(failures[source].retry_after for source in sources)
        time.sleep(min(max(_FIRST_DELAY_SECONDS * 2**attempt, requested_delay), _TIMEOUT_SECONDS))
    return failures


def _try_source(
    url: str, file: Path, sha1: str | None, zipped: bool, verify: bool
) -> _Failure | None:
    import requests

    try:
        _fetch(url, file, zipped, verify)
    except requests.RequestException as error:
        return _classify_error(error)
    except (zipfile.BadZipFile, KeyError):
        return _Failure("not the expected archive")
    return _Failure("wrong SHA-1") if sha1 and not has_sha1(file, sha1) else None


def _fetch(url: str, file: Path, zipped: bool, verify: bool) -> None:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    get = pooch.HTTPDownloader(
        progressbar=True,
        timeout=_TIMEOUT_SECONDS,
        verify=verify,
        headers={"User-Agent": "d2l-ext"},  # Some hosts reject HTTP libraries' default agents.
    )
    received = file.with_name(f"{file.name}.zip") if zipped else file
    get(url, str(received), None)
    if zipped:
        with zipfile.ZipFile(received) as archive:
            archive.extract(file.name, file.parent)


def _classify_error(error: OSError) -> _Failure:
    """Describe an error of `requests`. Unreachable and silent hosts are not worth a retry."""
    from urllib3.exceptions import ProtocolError

    if (response := getattr(error, "response", None)) is not None:
        status, retry_after = response.status_code, response.headers.get("Retry-After", "")
        delay = int(retry_after) if retry_after.isdecimal() else 0
        return _Failure(f"HTTP {status}", status in _TRANSIENT_STATUSES, delay)
    if "timed out" in str(error):
        return _Failure(f"no response for {_TIMEOUT_SECONDS} s")
    if error.args and isinstance(error.args[0], ProtocolError):
        return _Failure("connection closed early", is_transient=True)
    name = type(error).__name__
    return _Failure("no connection" if name == "ConnectionError" else name)


def _format_error(
    failures: dict[str, _Failure], target: Path, sha1: str | None, zipped: bool
) -> str:
    sources = ", or ".join(f"{url} ({failure.cause})" for url, failure in failures.items())
    action = "Extract it from that archive" if zipped else "Download it"
    return (
        f"{target.name} could not be downloaded from {sources}. {action} manually, and save it as "
        f"{target.resolve()}{f'; its SHA-1 is {sha1}' if sha1 else ''}"
    )


def _store_in_cache(file: Path, cached: Path) -> None:
    with suppress(OSError):  # A full or read-only cache must not fail the download.
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as staging:
            shutil.copyfile(file, Path(staging, cached.name)).replace(cached)


def _back_up(path: Path) -> None:
    """Rename `path`, which may hold the user's edits, to the first free `NAME.N.old`."""
    names = (path.with_name(f"{path.name}.{number}.old") for number in count(1))
    backup = path.rename(next(name for name in names if not name.exists()))
    settings.warn_once(f"{path} was not the published file, and is now {backup.name}")
