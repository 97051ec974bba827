"""`d2l-ext enable` and `disable`: a `.start` file (PEP 829) that runs `autostart` at startup."""

import sysconfig
from pathlib import Path

_MODULE = "d2l_ext_enabled"


def get_startup_path() -> Path:
    return Path(sysconfig.get_path("purelib"), f"{_MODULE}.start")


def enable() -> None:
    source = Path(__file__).with_name("autostart.py").read_text(encoding="utf-8")
    _write_atomically(get_startup_path().with_suffix(".py"), source)
    _write_atomically(get_startup_path(), f"{_MODULE}:install\n")


def disable() -> None:
    """Delete the entry point first, then its module, then the `.pth` file of earlier releases."""
    for suffix in (".start", ".py", ".pth"):
        get_startup_path().with_suffix(suffix).unlink(missing_ok=True)


def _write_atomically(path: Path, text: str) -> None:
    """Write through a rename: a partial file would raise in any Python that starts meanwhile."""
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_text(text, encoding="utf-8")
    temporary_path.replace(path)
