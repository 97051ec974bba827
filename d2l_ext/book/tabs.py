"""The book's per-framework tabs, resolved for MXNet.

In our kernel, this module also stands in for the IPython extension `d2lbook.tab`.
"""

import re
import sys
from collections.abc import Sequence
from typing import Any

_TAB_LINE = re.compile(r"\s*(?:#\s*@tab|(?:#\s*)?%%tab)\b(.*)\n?")
_TAB_MENU = re.compile(r"\s*%load_ext d2lbook\.tab\s+tab\.interact_select\((.*)\)(?:\s+#.*)*\s*")
_PROSE_TAB = re.compile(r"^:begin_tab:(.*)\n((?s:.*?))^:end_tab:.*\n?", re.MULTILINE)


def _names_mxnet(tab_list: str) -> bool:
    return bool({"all", "mxnet"} & set(re.findall(r"\w+", tab_list.lower())))


def resolve_code(source: str) -> str | None:
    """Return a cell's `source` without its tab line, or None if that names other frameworks."""
    if not (tab := _TAB_LINE.match(source)):
        return source
    return source[tab.end() :] if _names_mxnet(tab[1]) else None


def resolve_prose(text: str) -> str:
    """Return `text` without its `:begin_tab:` markers and the other frameworks' passages."""
    return _PROSE_TAB.sub(lambda tab: tab[2] if _names_mxnet(tab[1]) else "", text)


def is_menu_cell(source: str) -> bool:
    """Return whether the cell `source` only loads the extension and lists its section's tabs."""
    return bool(_TAB_MENU.fullmatch(source))


def excludes_mxnet(source: str) -> bool:
    """Return whether `source` lists its section's tabs, and MXNet is not among them."""
    return bool((menu := _TAB_MENU.fullmatch(source)) and not _names_mxnet(menu[1]))


def patch_shell(shell: Any) -> None:
    """Make `%%tab` and `%load_ext d2lbook.tab` work in the IPython `shell`."""

    # A cell magic would run the cell in a nested call, whose errors do not fail the outer one.
    def resolve_cell(lines: list[str]) -> list[str]:
        if not (lines and lines[0].startswith("%%tab ")):
            return lines
        return (resolve_code("".join(lines)) or "").splitlines(keepends=True)

    shell.input_transformers_cleanup.append(resolve_cell)
    sys.modules["d2lbook.tab"] = sys.modules[__name__]


# The names below are the extension's interface.
def load_ipython_extension(shell: Any) -> None:
    shell.push({"tab": sys.modules[__name__]})


def selected(*tabs: str | Sequence[str]) -> bool:
    return any("mxnet" in ([tab] if isinstance(tab, str) else tab) for tab in tabs)


def interact_select(*tabs: str | Sequence[str]) -> None:
    if not selected(*tabs):
        raise ValueError(f"this section has no MXNet tab; its tabs are {tabs}")
