"""The entry point of a script's process: run it as `__main__`, with the patches loaded.

The arguments are ERROR_FILE, SCRIPT and the script's own. If the script raises, the line, the
error and its traceback are written to ERROR_FILE as JSON.
"""

import json
import runpy
import signal
import sys
import traceback
from pathlib import Path

from d2l_ext.compat.programs.legacy_apis import restore_legacy_apis
from d2l_ext.compat.programs.ml_notes import explain_missing_corpus
from d2l_ext.environment.malloc_tuning import tune_malloc


def main(error_file: str, script: str, *arguments: str) -> None:
    # The runner stops us with Ctrl-C, which a shell's background jobs would otherwise ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    restore_legacy_apis()
    tune_malloc()
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).parent))
    location = ""
    try:
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
        location = "after the last line"
        wait_for_mxnet()
    except (Exception, KeyboardInterrupt) as error:
        explain_missing_corpus(error)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == script]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        failure = {
            "location": f"line {line}" if line else location,
            "name": type(error).__name__,
            "message": str(error),
            "traceback": traceback.format_exc(),
        }
        Path(error_file).write_text(json.dumps(failure), encoding="utf-8")
        sys.exit(1)


def wait_for_mxnet() -> None:
    """Wait for MXNet's asynchronous operators, so that their errors are raised."""
    if ndarray := sys.modules.get("mxnet.ndarray"):
        ndarray.waitall()


if __name__ == "__main__":
    main(*sys.argv[1:])
