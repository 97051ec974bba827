import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from markov.cli import run_command

TEXT = "a b\n" * 10


@pytest.fixture(autouse=True)
def write_files(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(["a b", "b a"]).save("m.lm")
    Path("corpus").mkdir()
    Path("corpus/t.txt").write_text(TEXT)
    Path("link.txt").hardlink_to("corpus/t.txt")


@pytest.mark.parametrize("command", ["score m.lm {}", "filter m.lm {} --max-perplexity 99"])
@pytest.mark.parametrize("source", ["corpus/t.txt", "corpus", "corpus/*.txt", "link.txt", "-"])
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_output_appended_to_an_input_is_rejected(capsys, command, source, stream):
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", stack.enter_context(Path("corpus/t.txt").open()))
        patch.setattr(sys, stream, stack.enter_context(Path("corpus/t.txt").open("a")))
        assert run_command(command.format(source).split()) == 1
    [message] = (
        Path("link.txt").read_text().removeprefix(TEXT) + capsys.readouterr().err
    ).splitlines()
    assert "is also an input" in message


@pytest.mark.parametrize(("name", "status"), [("m.lm", 1), ("scores.txt", 0)])
def test_output_may_be_appended_to_any_other_file_than_the_model(name, status):
    with Path(name).open("a") as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        assert run_command(["score", "m.lm", "link.txt"]) == status


@pytest.mark.parametrize(
    ("valid_count", "bad_count", "options", "status"),
    [
        (100, 1000, "", 1),
        (99, 1, "", 0),
        (98, 1, "", 1),
        (999, 1, "--max-errors 0", 1),
        (100, 1000, "--max-errors 1000", 0),
        (100, 1000, "--max-errors 999", 1),
        (90, 10, "--max-errors 10%", 0),
        (90, 10, "--max-errors 9.9%", 1),
    ],
)
def test_too_many_bad_records_fail_a_finished_run(capsys, valid_count, bad_count, options, status):
    valid, bad = (json.dumps({key: "a b"}) + "\n" for key in ("text", "body"))
    Path("a.jsonl").write_text(valid * (valid_count - 1) + bad * bad_count + "\n" * 500 + valid)
    assert run_command(f"filter m.lm a.jsonl --keep 1 -o kept.jsonl {options}".split()) == status
    assert Path("kept.jsonl").read_text() == valid * valid_count
    message = f"{bad_count:,} of {valid_count + bad_count:,} records were bad"
    assert (message in capsys.readouterr().err) == bool(status)


@pytest.mark.parametrize("value", ["-1", "0.5", "101%", "many"])
def test_an_invalid_error_limit_is_rejected(capsys, value):
    assert run_command(["filter", "m.lm", "link.txt", "--keep", "1", f"--max-errors={value}"]) == 1
    assert "--max-errors must be" in capsys.readouterr().err
