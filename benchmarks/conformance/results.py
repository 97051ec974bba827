"""Test results on disk: a JSON file and a log for each engine and test."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

Status = Literal["passed", "failed", "skipped", "timed out", "crashed"]


@dataclass(frozen=True)
class Result:
    status: Status
    error: str = ""
    cpu_seconds: float = 0


@dataclass(frozen=True)
class ResultStore:
    """One engine's results, by test id: `test_gluon::test_dense`."""

    directory: Path

    def get_path(self, test_id: str, suffix: str) -> Path:
        path = self.directory.joinpath(*test_id.split("::")).with_suffix(suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def load(self, test_id: str) -> Result | None:
        path = self.get_path(test_id, ".json")
        return Result(**json.loads(path.read_bytes())) if path.exists() else None

    def save(self, test_id: str, result: Result) -> None:
        temporary_path = self.get_path(test_id, ".tmp")
        temporary_path.write_text(json.dumps(asdict(result)))
        temporary_path.replace(self.get_path(test_id, ".json"))
