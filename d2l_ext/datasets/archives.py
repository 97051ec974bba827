"""Download archives, and extract them without overwriting the user's edits."""

import re
import tarfile
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from d2l_ext import settings
from d2l_ext.datasets import downloader, mirrors

# Windows cannot create such names. SNLI's archive has a macOS icon file named "Icon\r".
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")


def download_and_extract(
    url: str, sha1: str, directory: Path, contents: Sequence[str] = ()
) -> None:
    """Extract the archive at `url` into `directory`.

    Nothing is downloaded if the archive is there, or if its subdirectories `contents` are.
    """
    archive = directory / url.rpartition("/")[2]
    if mirrors.is_extracted(sha1, directory, contents) and not downloader.has_sha1(archive, sha1):
        return
    extract_missing(download_or_rebuild(url, archive, sha1), directory)


def download_or_rebuild(
    url: str,
    target: Path,
    sha1: str | None,
    *,
    verify: bool = True,
    retries: int = downloader.DEFAULT_RETRIES,
) -> Path:
    """Download `url` as `target`, and return that path.

    If that fails for a zip archive whose members have mirrors of their own, return the path of an
    archive rebuilt from them instead.
    """
    try:
        downloader.download(url, target, sha1, verify=verify, retries=retries)
    except downloader.DownloadError as error:
        if not (members := mirrors.MEMBER_MIRRORS.get(sha1 or "")):
            raise
        try:
            return _rebuild_zip(target.with_suffix(".rebuilt.zip"), members, verify, retries)
        except downloader.DownloadError:
            error.add_note("The mirrors of the archive's members failed too.")
            raise error from None
    return target


def _rebuild_zip(
    target: Path, members: Sequence[mirrors.Member], verify: bool, retries: int
) -> Path:
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".downloading-") as staging:
        with zipfile.ZipFile(rebuilt := Path(staging, target.name), "w") as archive:
            for member in members:
                file = Path(staging, member.name)
                downloader.download(member.url, file, member.sha1, verify=verify, retries=retries)
                archive.write(file, member.name)
        return rebuilt.replace(target)


def extract_missing(archive: Path, directory: Path) -> None:
    """Extract the members of a zip or tar `archive` that `directory` lacks; keep existing files.

    Each file appears through a rename, so an interrupted extraction leaves no partial file that the
    next one would mistake for an edit.
    """
    extract = _extract_zip if archive.suffix == ".zip" else _extract_tar
    with tempfile.TemporaryDirectory(dir=directory, prefix=".extracting-") as staging:
        extractor = _Extractor(directory, Path(staging))
        extract(archive, extractor)
    if edited := extractor.edited_paths:
        settings.warn_once(
            f"kept {len(edited)} existing file(s) whose size differs in {archive.name}, such as "
            f"{edited[0]}. Delete a file to extract it again"
        )


class _Extractor:
    """Decides which members to extract, and moves them from `staging` into `directory`."""

    def __init__(self, directory: Path, staging: Path) -> None:
        self.directory, self.staging = directory, staging
        self.edited_paths: list[Path] = []

    def should_extract(self, name: str, size: int) -> bool:
        if _CONTROL_CHARACTER.search(name):
            return False
        path = self.directory / name
        if path.is_file() and size and path.stat().st_size != size:
            self.edited_paths.append(path)
        return not path.exists(follow_symlinks=False)

    def commit(self, staged: Path) -> None:
        # The archive library may have sanitized the name, so check this path too.
        path = self.directory / staged.relative_to(self.staging)
        if staged.is_dir():
            path.mkdir(parents=True, exist_ok=True)
        elif not path.exists(follow_symlinks=False):
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(path)


def _extract_zip(path: Path, extractor: _Extractor) -> None:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if extractor.should_extract(member.filename, member.file_size):
                extractor.commit(Path(archive.extract(member, extractor.staging)))


def _extract_tar(path: Path, extractor: _Extractor) -> None:
    with tarfile.open(path) as archive:
        for member in archive:
            if not extractor.should_extract(member.name.lstrip("/"), member.size):
                continue
            if member.isfile():
                safe_member = tarfile.data_filter(member, str(extractor.directory))
                archive.extract(safe_member, extractor.staging, filter="data")
                extractor.commit(extractor.staging / safe_member.name)
            else:  # Directories and links are created atomically.
                archive.extract(member, extractor.directory, filter="data")
