"""Headlines to learn from: the Toutiao corpus, which is downloaded, and a small shipped sample."""

__lazy_modules__ = ["markov.tokenizers.builtin", "platformdirs", "pooch"]

import hashlib
import logging
import os
import tempfile
from pathlib import Path

import pooch
from platformdirs import user_cache_path

from markov.tokenizers.builtin import JIEBA

__all__ = ["CorpusUnavailableError", "load_headlines", "load_sample", "load_toutiao"]

_NAME = "toutiao_mini.txt"
_SHA256 = "44f97cbdb1d82e5c48dba29b6a32d021e86edc2459fad5ecff378e0dcb488e67"
_COMMIT = "df90c379828b7d4db0cee38c5eaa8f6a5301a81f"
_MIRRORS = (
    f"https://raw.githubusercontent.com/zhulei227/ML_Notes/{_COMMIT}/notebooks/data/{_NAME}",
    f"https://cdn.jsdelivr.net/gh/zhulei227/ML_Notes@{_COMMIT}/notebooks/data/{_NAME}",
)
_TIMEOUT_SECONDS = 5


class CorpusUnavailableError(OSError):
    """The corpus is not on this machine and could not be downloaded."""


def load_toutiao() -> list[str]:
    """Return the source notebook's 10,000 headlines, one string each, with spaces between the
    words.

    The file is kept in the directory that `MARKOV_DATA` names, or else in the user's cache, and is
    downloaded if it is missing or damaged, unless `MARKOV_OFFLINE=1`.
    """
    path = get_data_directory() / _NAME
    lines = _read_if_intact(path)
    if lines is None:
        _download(path)
        lines = _read_lines(path)
    return lines


def load_sample() -> list[str]:
    """Return about 600 model-written headlines, as raw text. They report nothing real."""
    package = Path(__file__).resolve().parent
    # setup.py puts data/headlines/ inside the package when it builds a wheel.
    installed, checkout = package / "headlines", package.parent / "data" / "headlines"
    return _read_lines((installed if installed.is_dir() else checkout) / "sample.txt")


def load_headlines() -> tuple[list[str], bool]:
    """Return headlines with spaces between the words, and whether they are the Toutiao corpus.

    Where that corpus cannot be had, says so in one line and returns the sample, tokenized by jieba.
    """
    try:
        return load_toutiao(), True
    except CorpusUnavailableError:
        print("No Toutiao corpus: using the model-written sample. 无头条语料，改用模型编写的示例。")
        return [" ".join(JIEBA.tokenize(line)) for line in load_sample()], False


def get_data_directory() -> Path:

    return Path(os.environ.get("MARKOV_DATA") or user_cache_path("markov")).expanduser()


def _read_lines(path: Path) -> list[str]:
    # Not splitlines(), which also cuts at characters that a headline may hold.
    return path.read_text(encoding="utf-8-sig").rstrip("\n").split("\n")


def _read_if_intact(path: Path) -> list[str] | None:
    """Return the file's lines if they match the corpus's hash, ignoring line endings."""
    try:
        lines = _read_lines(path)
    except FileNotFoundError, UnicodeDecodeError:
        return None
    as_published = "\r\n".join(lines).encode()
    return lines if hashlib.sha256(as_published).hexdigest() == _SHA256 else None


def _download(path: Path) -> None:
    state = "is not the Toutiao corpus (its hash differs)" if path.exists() else "is missing"
    if os.environ.get("MARKOV_OFFLINE", "").strip().lower() not in ("", "0", "false", "no"):
        reason = "MARKOV_OFFLINE forbids downloads"
    else:
        try:
            return _fetch_from_any_mirror(path)
        except OSError as error:
            reason = f"the download failed ({error})"
    raise CorpusUnavailableError(
        f"{path} {state}, and {reason}. Save {_MIRRORS[0]} there, or set MARKOV_DATA to a directory"
        " that holds it."
    )


def _fetch_from_any_mirror(path: Path) -> None:

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        for url in _MIRRORS:
            try:
                fetched = pooch.retrieve(url, _SHA256, _NAME, scratch, downloader=downloader)
            except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong hash.
                cause = "wrong hash" if type(error) is ValueError else type(error).__name__
                failures.append(f"{url.split('/')[2]}: {cause}")
                continue
            if os.environ.get("MARKOV_DATA") and _has_other_content(path, Path(fetched)):
                _back_up(path)
            Path(fetched).replace(path)
            return
    raise OSError("; ".join(failures))


def _has_other_content(path: Path, corpus: Path) -> bool:
    """Return whether `path` exists and is not a prefix of the `corpus` file."""
    return path.exists() and not corpus.read_bytes().startswith(path.read_bytes())


def _back_up(path: Path) -> None:
    """Rename `path`, which in a user's own directory may be an unrelated file of theirs."""
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    kept = path.replace(path.with_suffix(f".{digest}.txt"))
    logging.getLogger(__name__).warning(
        "%s was not the Toutiao corpus; kept as %s", path, kept.name
    )
