"""The `gluon` Jupyter kernel: IPython's, with the patches loaded before the first cell.

Its kernel.json removes the notebook's directory from `sys.path` before importing this module, so
that a user's `random.py` cannot stop the kernel from starting. IPython then adds it back.
"""

from typing import Any

from d2l_ext.book import install_cells, tabs
from d2l_ext.compat.programs.legacy_apis import restore_legacy_apis
from d2l_ext.compat.programs.ml_notes import explain_missing_corpus
from d2l_ext.environment.malloc_tuning import tune_malloc


def main() -> None:
    restore_legacy_apis()
    tune_malloc()

    from ipykernel.kernelapp import IPKernelApp

    app: Any = IPKernelApp.instance()
    app.initialize()
    app.shell.set_custom_exc((FileNotFoundError,), _show_missing_file)
    app.shell.input_transformers_cleanup.append(install_cells.skip_install_lines)
    tabs.patch_shell(app.shell)
    app.start()


def _show_missing_file(shell: Any, *exception_info: Any, tb_offset: int | None = None) -> None:
    explain_missing_corpus(exception_info[1])
    shell.showtraceback(exception_info, tb_offset=tb_offset)
