"""Distinguish an unmodified release of a package from a user's own or edited copy."""

import base64
import hashlib
from importlib import metadata
from pathlib import Path
from types import ModuleType


def is_published(module: ModuleType, distribution: str, version: str) -> bool:
    """Return whether `module` belongs to that release, and its sources match its RECORD."""
    if not getattr(module, "__file__", None):
        return False
    location = Path(str(module.__file__)).resolve()
    for installed in metadata.distributions(name=distribution, path=[str(location.parents[1])]):
        sources = [file for file in installed.files or () if file.suffix == ".py"]
        if any(Path(str(file.locate())).resolve() == location for file in sources):
            return installed.version == version and all(map(_matches_record, sources))
    return False


def _matches_record(file: metadata.PackagePath) -> bool:
    if file.hash is None:  # Some installers record no hashes.
        return True
    digest = hashlib.new(file.hash.mode, file.read_binary()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=") == file.hash.value
