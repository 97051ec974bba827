"""The `d2l-ext` command: argument parsing and printing."""

__lazy_modules__ = [
    "d2l_ext.book",
    "d2l_ext.course.lab",
    "d2l_ext.datasets",
    "d2l_ext.environment",
    "d2l_ext.environment.doctor",
    "d2l_ext.runner.batch_runner",
    "d2l_ext.runner.manifest",
]

import json
import os
import sys
from enum import StrEnum
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import d2l_ext as d2l
from d2l_ext import settings
from d2l_ext.book import edition_selection
from d2l_ext.course.lab import WORKING_COPY, copy_course, open_lab, split_arguments
from d2l_ext.datasets import fashion_mnist_revisions
from d2l_ext.environment import engine_selection, start_file, wheel_installer, wheels
from d2l_ext.environment.doctor import main as run_doctor
from d2l_ext.environment.errors import DeviceError
from d2l_ext.runner.batch_runner import Runner
from d2l_ext.runner.manifest import OutputPaths, track_output

app = typer.Typer(
    help="Dive into Deep Learning on today's Python.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

MaxBatches = Annotated[
    int | None, Option(min=1, metavar="N", help="End every pass over the data after N batches.")
]
SimulateGpus = Annotated[int | None, Option(min=1, metavar="N", help="Simulate N GPUs.")]
EngineOption = Annotated[
    settings.Engine | None,
    Option(case_sensitive=False, help="The backend. auto prefers real MXNet."),
]
PrecisionOption = Annotated[
    settings.Precision | None,
    Option(case_sensitive=False, help="For convolutions and dense layers; torch engine only."),
]
make_output_option = partial(Option, "--output", "-o", metavar="DIR", file_okay=False)
_MAX_TIMEOUT_SECONDS = 30 * 24 * 3600  # Windows cannot wait for more than 49 days.
print_stderr = partial(print, file=sys.stderr, flush=True)


def _validate_timeout(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds <= _MAX_TIMEOUT_SECONDS:
        message = f"expected seconds in (0, {_MAX_TIMEOUT_SECONDS}]; got {seconds:g}"
        raise typer.BadParameter(message, param_hint="--timeout")
    return seconds


Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", callback=_validate_timeout, help="Stop a file that takes longer."),
]


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


@app.command()
def setup(engine: EngineOption = None, precision: PrecisionOption = None) -> None:
    """Download MXNet, the d2l packages and the book's Fashion-MNIST into the cache."""
    _apply_settings(engine, precision)
    if engine_selection.uses_torch():
        engine_selection.require_torch()
    if wheel := wheels.get_missing_wheel(find_spec("mxnet")):
        wheel_installer.install_wheel(wheel, show_progress=True)
    if spec := find_spec("mxnet"):
        print(f"mxnet is in {Path(str(spec.origin)).parent}")
    for edition in edition_selection.D2L_EDITIONS:
        wheel_installer.install_wheel(edition.package, show_progress=True)
        print(f"{edition.package} is in {edition.package.directory}")
    revision, directory = fashion_mnist_revisions.fetch_revision()
    print(f"{fashion_mnist_revisions.describe_revision(revision)} is in {directory}")


@app.command()
def enable() -> None:
    """Apply the fixes to every Python of this environment."""
    start_file.enable()
    print(f"Enabled, through {start_file.get_startup_path()}. Restart any kernel that is running.")


@app.command()
def disable() -> None:
    """Undo `enable`."""
    start_file.disable()
    print("Disabled: a program gets the fixes only by importing d2l_ext, or from our kernel.")


@app.command()
def reproduce(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME]...",
            help="Notebooks by number or name, or paths of the book, its chapters or sections."
            " Default: softmax and markov, the source chapters.",
        ),
    ] = None,
    run_all: Annotated[bool, Option("--all", help="Run the whole course.")] = False,
    strict: Annotated[bool, Option("--strict", help="Fail if a figure is not checked.")] = False,
    output: Annotated[Path, make_output_option(help="Report directory.")] = Path("d2l-ext-report"),
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Run N sections at once.")] = None,
    timeout: Timeout = None,
    simulate_gpus: SimulateGpus = None,
    engine: EngineOption = None,
    precision: PrecisionOption = None,
) -> None:
    """Run the course's notebooks or the book's sections, and check their figures."""
    # Local, so that the other commands run without Jupyter where lazy imports are ignored.
    from d2l_ext.reproduction import command

    _apply_settings(engine, precision, simulate_gpus=simulate_gpus)
    names = names or []
    if command.names_book(names):
        if run_all:
            raise typer.BadParameter("applies to the course, not to the book", param_hint="--all")
        _exit(*command.reproduce_book(names, output, strict, jobs or 1, timeout))
    if jobs or timeout:
        raise typer.BadParameter("--jobs and --timeout apply to the book, not to the course")
    _exit(*command.reproduce_course(names, run_all, output, strict))


@app.command()
def softmax(
    epochs: Annotated[int, Option(min=1, metavar="N", help="Passes over the data.")] = 5,
    lr: Annotated[float, Option(help="Learning rate.")] = 0.1,
    batch_size: Annotated[int, Option(min=1, metavar="N", help="Images in a batch.")] = 256,
    device: Annotated[
        Device, Option(case_sensitive=False, help="auto takes a GPU if one works.")
    ] = Device.auto,
    seed: Annotated[int | None, Option(metavar="N", help="Repeat a run exactly.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
    plots: Annotated[bool, Option(help="Save the plots.")] = True,
    output: Annotated[Path, make_output_option(help="Plot directory.")] = Path("softmax-plots"),
    engine: EngineOption = None,
    precision: PrecisionOption = None,
) -> None:
    """Train softmax regression on Fashion-MNIST and save its plots."""
    _apply_settings(engine, precision)
    ctx = d2l.select_device(device.value)
    if seed is not None:
        d2l.seed(seed)
    revision = fashion_mnist_revisions.select_revision()[0]
    train_iter, test_iter = d2l.load_data_fashion_mnist(batch_size, ctx=ctx)
    net = d2l.SoftmaxRegression(784, 10, ctx=ctx)
    history = net.fit(train_iter, test_iter, epochs, lr, verbose=not as_json)
    saved = _save_plots(net, history, test_iter, output) if plots else []
    if as_json:
        results = {
            "device": str(ctx),
            "engine": engine_selection.select_engine()[0],
            "fashion_mnist": fashion_mnist_revisions.DATES[revision],
            "history": [epoch._asdict() for epoch in history],
            "plots": saved,
        }
        print(json.dumps(results))
    else:
        print(f"trained on {ctx}, with {fashion_mnist_revisions.describe_revision(revision)}")
        for path in saved:
            print(f"saved {path}")


def _save_plots(net: Any, history: Any, test_iter: Any, directory: Path) -> list[str]:
    X, y = next(iter(test_iter))
    classes = d2l.get_fashion_mnist_labels(range(10))
    plots = {
        "history": partial(d2l.plot_history, history),
        "predictions": partial(d2l.plot_predictions, X, y, net(X), classes=classes),
        "confusion": partial(d2l.plot_confusion, d2l.confusion_matrix(test_iter, net), classes),
        "weights": partial(d2l.plot_weights, net.W, classes),
    }
    output_paths, saved = OutputPaths(), []
    for name, plot in plots.items():
        with track_output(output_paths.reserve_path(directory / f"{name}.png")) as path:
            plot(path=path)
        saved.append(str(path))
    return saved


class _ScriptArgumentsCommand(TyperCommand):
    """A command that stores the arguments after `--` in `ctx.obj` instead of parsing them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.obj = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@app.command(cls=_ScriptArgumentsCommand)
def run(
    context: typer.Context,
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="Notebooks, the book's Markdown, scripts or directories."),
    ],
    max_batches: MaxBatches = None,
    simulate_gpus: SimulateGpus = None,
    output: Annotated[
        Path | None, make_output_option(help="Directory for executed notebooks.")
    ] = None,
    timeout: Timeout = None,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Show what cells print, and tracebacks.")
    ] = False,
    engine: EngineOption = None,
    precision: PrecisionOption = None,
) -> None:
    """Run the book's sections, each in a fresh process. Scripts get the arguments after --."""
    _apply_settings(engine, precision, max_batches, simulate_gpus)
    runner = Runner(
        os.environ, partial(print_stderr, end=""), output, verbose, timeout, context.obj
    )
    passed = failed = 0
    for outcome in runner.run_all(paths):
        if outcome.failure and outcome.failure.stop_signal:
            print_stderr(f"stopped  {outcome.path}: {outcome.failure}")
            _exit(failed=True, stop_signal=outcome.failure.stop_signal)
        if verbose and outcome.failure and outcome.failure.traceback:
            typer.echo(outcome.failure.traceback, err=True)
        print(outcome, flush=True)
        failed += bool(outcome.failure)
        passed += not (outcome.failure or outcome.skipped)
    if passed + failed > 1:
        print_stderr(f"{passed} passed, {failed} failed")
    _exit(failed > 0)


@app.command(context_settings={"ignore_unknown_options": True})
def lab(
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="[DIR]",
            help="Default: ./d2l-notebooks, a working copy of the course. Other options, such as"
            " --no-browser, --allow-root or --browser firefox, go to JupyterLab.",
        ),
    ] = None,
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="Server port.")] = None,
    ip: Annotated[str | None, Option(metavar="ADDRESS", help="Default: localhost.")] = None,
    max_batches: MaxBatches = None,
    simulate_gpus: SimulateGpus = None,
    engine: EngineOption = None,
    precision: PrecisionOption = None,
) -> None:
    """Open JupyterLab with the book's fixes in every kernel."""
    directories, flags = split_arguments(arguments or [])
    flags += [
        f"--{name}={value}" for name, value in [("port", port), ("ip", ip)] if value is not None
    ]
    if len(directories) > 1:
        raise ValueError(f"expected one directory; got {' and '.join(map(str, directories))}")
    if not directories:
        copy_course(WORKING_COPY)
        print_stderr(f"Your copy of the course is in {WORKING_COPY.absolute()}")
    elif not directories[0].exists():
        raise ValueError(f"{directories[0]}: no such directory")
    _apply_settings(engine, precision, max_batches, simulate_gpus)
    open_lab(directories[0] if directories else WORKING_COPY, flags, os.environ)


@app.command()
def doctor(engine: EngineOption = None, precision: PrecisionOption = None) -> None:
    """Check that MXNet works; if not, print the cause and the fix."""
    _apply_settings(engine, precision, fetch=False)
    raise typer.Exit(run_doctor())


def _apply_settings(
    engine: settings.Engine | None,
    precision: settings.Precision | None,
    max_batches: int | None = None,
    simulate_gpus: int | None = None,
    fetch: bool = True,
) -> None:
    """Export the options as environment variables, for this process and its children."""
    variables = {
        settings.ENGINE: engine,
        settings.PRECISION: precision,
        settings.MAX_BATCHES: max_batches,
        settings.SIMULATE_GPUS: simulate_gpus,
        settings.FETCH: int(fetch),
        # Absolute, because kernels start in other directories.
        settings.CACHE: os.environ.get(settings.CACHE) and settings.get_cache_directory(),
        "MXNET_HOME": (home := os.environ.get("MXNET_HOME")) and Path(home).expanduser().absolute(),
    }
    os.environ.update({variable: str(value) for variable, value in variables.items() if value})
    settings.get_precision()  # Reject an invalid setting now, not once per kernel.
    settings.get_fashion_mnist_revision()
    settings.get_edition()
    if simulate_gpus:
        print_stderr(
            f"--simulate-gpus {simulate_gpus}: GPUs are simulated; mx.gpu(i) is mx.cpu(i + 1)."
        )


def _exit(failed: bool, stop_signal: int | None = None) -> NoReturn:
    """Exit with status 0 or 1, or like a shell with `128 + stop_signal` after a signal."""
    raise typer.Exit(128 + stop_signal if stop_signal else failed)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # On Windows, a pipe's encoding lacks Chinese.
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="d2l-ext")
    except (ValueError, OSError, ImportError, FloatingPointError, DeviceError) as error:
        sys.exit(f"d2l-ext: {error}")
