"""`d2l-ext doctor`: check the installation, and print the cause and fix of each problem.

`collect_report` runs the probes in subprocesses, and `diagnose` interprets their results. Our own
errors are recognized by type; only messages of the system's dynamic loader are parsed.
"""

import json
import platform
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec

from d2l_ext import settings
from d2l_ext.environment import errors, nvidia, wheels
from d2l_ext.environment.probes import ProbeResult

_TIMEOUT_SECONDS = 180

_MARKOV_NOTE = "The markov package works here without MXNet."
_INSTALL_VISUAL_CPP = (
    "Install Microsoft's Visual C++ Redistributable for x64: "
    "winget install Microsoft.VCRedist.2015+.x64"
)
_REPAIR_DRIVER = (
    "Install or repair the NVIDIA driver until nvidia-smi lists the card, or go back to "
    f"the CPU build: pip uninstall {nvidia.GPU_BUILD} && d2l-ext setup"
)
# Library: (description, Debian package, Fedora package).
_SYSTEM_LIBRARIES = {
    "libgomp.so.1": ("GCC's OpenMP runtime", "libgomp1", "libgomp"),
    "libquadmath.so.0": ("GCC's quad-precision library", "libquadmath0", "libquadmath"),
}


@dataclass(frozen=True)
class SystemReport:
    system: str
    machine: str
    builds: dict[str, str]  # MXNet distributions in site-packages, and their versions.
    results: dict[str, ProbeResult]

    @property
    def uses_torch(self) -> bool:
        return "Engine" in self.results and self.results["Engine"].uses_torch

    @property
    def has_gpu_build(self) -> bool:
        return any(name.startswith("mxnet-cu") for name in self.builds)


@dataclass(frozen=True)
class Problem:
    cause: str
    hint: str


def main() -> int:
    """Print the report, and return 1 if there is a problem. Having no GPU is not one."""
    report = collect_report()
    builds = ", ".join(f"{name} {version}" for name, version in report.builds.items())
    print(f"Python   {platform.python_version()} on {report.system} {report.machine}")
    print(f"Build    {builds or _describe_cached_build()}")
    for name, result in report.results.items():
        print(f"{name:<8} {result.message}")
    problems = diagnose(report)
    for problem in problems:
        print(f"\nProblem: {problem.cause}\nRemedy:  {problem.hint}")
    if not problems:
        print("\nNo problems found.")
        gpu = report.results.get("GPU")
        if report.results["Driver"].passed and not (gpu and gpu.passed):
            print("The book runs on the CPU. `make gpu` (python -m d2l_ext.gpu) sets up the card.")
    return 1 if problems else 0


def _describe_cached_build() -> str:
    for wheel in (wheels.get_mxnet_wheel(), wheels.MXNET_PYTHON):
        if wheel and wheel.is_cached:
            return f"{wheel}, in {wheel.directory}"
    return "no MXNet is installed"


def collect_report() -> SystemReport:
    results = {name: _run_probe_process(name) for name in ("Engine", "MXNet")}
    report = SystemReport(platform.system(), platform.machine(), nvidia.get_mxnet_builds(), results)
    names = ["Numba", "Data", "Driver"]
    if results["MXNet"].passed:
        names.insert(0, "d2lzh")
        if report.has_gpu_build or report.uses_torch:
            names.append("GPU")
    results.update({name: _run_probe_process(name) for name in names})
    has_idle_card = results["Driver"].passed and not ("GPU" in results and results["GPU"].passed)
    if has_idle_card and find_spec("torch"):
        results["PyTorch"] = _run_probe_process("PyTorch")
    return report


def _run_probe_process(name: str) -> ProbeResult:
    command = [sys.executable, "-X", "utf8", "-m", "d2l_ext.environment.probes", name]
    try:
        process = subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return ProbeResult(False, f"timed out after {_TIMEOUT_SECONDS} s")
    if process.returncode < 0:
        signal_name = signal.Signals(-process.returncode).name
        return ProbeResult(False, f"crashed with {signal_name}", signal_name)
    if process.returncode or not process.stdout.endswith("}\n"):
        last_line = process.stderr.strip().rpartition("\n")[2]
        return ProbeResult(False, last_line or f"ended with exit status {process.returncode}")
    return ProbeResult(**json.loads(process.stdout.splitlines()[-1]))


def diagnose(report: SystemReport) -> list[Problem]:
    """Return a problem for conflicting builds and for each failed probe."""
    failures = {name: result for name, result in report.results.items() if not result.passed}
    problems = []
    if len(report.builds) > 1:
        problems.append(
            Problem(
                f"{' and '.join(report.builds)} are both installed, and overwrite each other.",
                f"pip uninstall {' '.join(report.builds)}; then `make gpu`, or `d2l-ext setup`",
            )
        )
    if failure := failures.get("MXNet"):
        problems.append(_diagnose_import(failure, report))
    if failure := failures.get("d2lzh"):
        hint = "Reinstall this project, which depends on d2lzh, matplotlib and IPython."
        problems.append(Problem(f"d2lzh does not import: {failure.message}", hint))
    if failure := failures.get("Numba"):
        hint = "Reinstall this project in a new environment, to get a NumPy that Numba supports."
        if report.system == "Windows" and re.search("DLL|llvmlite", failure.message):
            hint = _INSTALL_VISUAL_CPP
        problems.append(Problem(f"Numba, which markov needs, fails: {failure.message}", hint))
    if failure := failures.get("Data"):
        hint = "Restore data/fashion-mnist/ from the repository, or reinstall this project."
        problems.append(Problem(f"Fashion-MNIST cannot be read: {failure.message}", hint))
    if (failure := failures.get("GPU")) and not failure.failed_with(errors.NoGpuError):
        problems.append(Problem(f"{failure.message}.", _get_gpu_hint(failure, report)))
    if failure := failures.get("PyTorch"):
        cause, _, hint = failure.message.partition(": ")
        if not failure.failed_with(errors.UnsupportedCardError) or not hint:
            cause, hint = failure.message, "Reinstall PyTorch; see pytorch.org"
        problems.append(Problem(f"{cause}.", f"{hint}."))
    return problems


def _diagnose_import(failure: ProbeResult, report: SystemReport) -> Problem:
    if failure.failed_with(errors.TorchUnavailableError):
        return Problem("The torch engine needs a current PyTorch.", 'pip install ".[torch]"')
    is_arm = report.machine.lower() in ("arm64", "aarch64") and report.system != "Windows"
    if failure.failed_with(errors.UnsupportedPlatformError) or (is_arm and not report.uses_torch):
        cause = f"MXNet has no working build for {report.system} on {report.machine}."
        return Problem(cause, "Use --engine torch.")
    if failure.failed_with(errors.MissingWheelError):
        return Problem("MXNet has not been fetched yet.", f"d2l-ext setup. {_MARKOV_NOTE}")
    if failure.error_type == "SIGILL":
        return Problem(
            "MXNet uses instructions that this processor or emulator lacks.",
            f"Use another x86-64 machine. {_MARKOV_NOTE}",
        )
    if problem := _diagnose_missing_library(failure.message, report.system):
        return problem
    if report.has_gpu_build:
        hint = "`make gpu` reinstalls it."
    elif report.builds:
        hint = f"pip uninstall {' '.join(report.builds)}; then `d2l-ext setup`."
    else:
        hint = f"Delete {settings.get_cache_directory() / 'packages'}, and run `d2l-ext setup`."
    return Problem(f"MXNet does not work: {failure.message}", hint)


def _diagnose_missing_library(loader_message: str, system: str) -> Problem | None:
    if system == "Windows" and re.search("one of its dependencies|WinError 126", loader_message):
        return Problem("MXNet's library needs VCOMP140.DLL, which is missing.", _INSTALL_VISUAL_CPP)
    match = re.search(r"(lib[\w.+-]+): cannot open shared object file", loader_message)
    library = match[1] if match else ""
    if library in _SYSTEM_LIBRARIES:
        description, debian, fedora = _SYSTEM_LIBRARIES[library]
        return Problem(
            f"{library}, {description}, is missing.",
            f"sudo apt install {debian} (Debian, Ubuntu) or sudo dnf install {fedora} (Fedora)",
        )
    if library == "libcuda.so.1":
        cause = "MXNet's GPU build needs the NVIDIA driver, and libcuda.so.1 is missing."
        return Problem(cause, _REPAIR_DRIVER)
    if library.startswith(("libcu", "libnv", "libnccl")):
        return Problem(
            f"MXNet's GPU build needs the CUDA library {library}, which is missing.",
            "`make gpu`, or python -m d2l_ext.gpu, installs CUDA's libraries from wheels.",
        )
    return None


def _get_gpu_hint(failure: ProbeResult, report: SystemReport) -> str:
    if report.uses_torch:
        return "Install a PyTorch whose CUDA supports this card and driver; see pytorch.org."
    if failure.failed_with(errors.UnsupportedCardError):
        return "`make gpu` sets up PyTorch for it, or else use the CPU."
    # The second case is CUDA's own "driver version is insufficient".
    if failure.failed_with(errors.DriverError) or "driver version" in failure.message:
        return _REPAIR_DRIVER
    # An NVRTC that does not support the card, or cuDNN under WSL.
    return "`make gpu` reinstalls and links CUDA's libraries."
