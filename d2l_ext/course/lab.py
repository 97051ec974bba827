"""`d2l-ext lab`: JupyterLab with the patched kernel, on a directory or a copy of the course."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from d2l_ext.resources import JUPYTER, NOTEBOOKS

WORKING_COPY = Path("d2l-notebooks")


def copy_course(directory: Path) -> None:
    """Copy the notebooks that `directory` lacks. Existing ones may hold edits, and are kept."""
    directory.mkdir(parents=True, exist_ok=True)
    for notebook in NOTEBOOKS.glob("*.ipynb"):
        if not os.path.lexists(directory / notebook.name):
            shutil.copyfile(notebook, directory / notebook.name)


def split_arguments(arguments: Sequence[str]) -> tuple[list[Path], list[str]]:
    """Split `arguments` into directories and JupyterLab options of the form `--name=value`."""
    directories: list[Path] = []
    options: list[str] = []
    previous = ""
    for argument in arguments:
        if argument.startswith("-"):
            options.append(argument)
        elif previous.startswith("-") and _takes_value(previous):
            options[-1] += f"={argument}"
        else:
            directories.append(Path(argument))
        previous = argument
    return directories, options


def _takes_value(option: str) -> bool:
    if "=" in option:
        return False
    from jupyterlab.labapp import LabApp

    flags = {name for key in LabApp.flags for name in (key if isinstance(key, tuple) else [key])}
    return option.lstrip("-") not in flags


def open_lab(path: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replace this process with JupyterLab on `path`, keeping its authentication settings."""
    # JUPYTER_PATH is searched first, so our kernels shadow others of the same name.
    search_path = os.pathsep.join(filter(None, [str(JUPYTER), environment.get("JUPYTER_PATH")]))
    default_options = [
        "--MappingKernelManager.default_kernel_name=gluon",
        "--ServerApp.jpserver_extensions=d2l_ext.course.widgets=True",
        "--ServerApp.contents_manager_class=d2l_ext.course.lab_contents.SectionContentsManager",
    ]
    command = [
        sys.executable,
        "-P",
        "-m",
        "jupyterlab",
        str(path.absolute()),
        *default_options,
        *arguments,
    ]
    environment = {**environment, "JUPYTER_PATH": search_path}
    if sys.platform == "win32":  # No exec there. Ctrl-C reaches both processes.
        signal.signal(signal.SIGINT, lambda number, frame: None)
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
