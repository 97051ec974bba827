import contextlib
import functools
import gzip
import json
import os
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from markov import NgramModel, cli, read_corpus
from markov.cli import input_options

TITLES = "我爱吃苹果\n国产航母下水\n国产手机很好\n我爱吃香蕉\n"
unix = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix's devices")
MARKOV = [sys.executable, "-m", "markov"]
ALWAYS_COMPILE = {"MARKOV_COMPILE": "1", "NUMBA_DISABLE_JIT": "0"}
pytestmark = pytest.mark.filterwarnings("ignore:the text is too small")


@contextlib.contextmanager
def start_process(command, **options):
    """A process with three pipes. It is killed after two minutes, which ends any wait for it."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    deadline = threading.Timer(120, lambda: process.kill())
    try:
        with subprocess.Popen(command, bufsize=0, **pipes, **options) as process:
            deadline.start()
            yield process
    finally:
        deadline.cancel()


@pytest.fixture
def lm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "titles.txt").write_text(TITLES, encoding="utf-8")
    model = NgramModel.train(read_corpus("titles.txt"))
    model.save("news.lm")
    return model


@pytest.fixture
def markov(lm, capsys):
    def markov(line, status=0):
        assert cli.run_command(shlex.split(line)) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in line else out

    return markov


def test_commands_answer_as_the_library_does(markov, lm, serialize_model):
    assert markov("train titles.txt -o a.lm --json")["ngrams"] == list(lm.ngram_counts)
    markov("count titles.txt -o a.counts")
    markov("train a.counts -o b.lm")
    assert (
        serialize_model(NgramModel.load("a.lm"))
        == serialize_model(NgramModel.load("b.lm"))
        == serialize_model(lm)
    )
    markov("count titles.txt --tokenizer char -o char.counts")
    assert markov("train char.counts titles.txt -o c.lm --json")["tokenizer"] == "char"
    assert "not jieba" in markov("train a.counts char.counts -o c.lm", status=1)
    assert markov("convert news.lm news.arpa.gz --json")["order"] == 3
    assert markov("info news.arpa.gz --tokenizer char --json")["tokenizer"] == "char"
    assert "kneser-ney" in markov("info news.lm")
    scores = list(map(float, markov("score news.arpa.gz titles.txt").split()))
    assert scores == pytest.approx(lm.log_probs(TITLES.split()), abs=1e-5)
    assert markov("perplexity news.lm titles.txt --json") == lm.evaluate(TITLES.split())._asdict()
    assert [tuple(x.values()) for x in markov("next news.lm 国产 -k 2 --json")] == lm.next_words(
        "国产", 2
    )
    for option, write in [("", lm.generate), ("--strategy sample", lm.sample)]:
        stdout_text = markov(f"generate news.lm 国产 --seed 3 --temperature 0.7 {option}")
        assert stdout_text.split() == [h.text for h in write("国产", 5, seed=3, temperature=0.7)]
    assert markov("generate news.lm 我 --strategy greedy --stop 吃") == "我爱吃\n"
    beams = markov("generate news.lm --strategy beam -n 2 --not-in titles.txt --json")
    assert beams == [h._asdict() for h in lm.beam_search(not_in=TITLES.split())[:2]]
    assert sum(markov("prune news.lm --size 20 -o small.lm --json")["ngrams"]) == 20
    assert markov("mix new?.lm sm*.lm --weights 3,1 -o m.lm --json")["weights"] == [0.75, 0.25]
    assert markov("mix news.lm small.lm --heldout titles.txt -o m.lm --json")["weights"][0] > 0.9


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train", 2, "Missing argument"),
        ("next news.lm -k many", 2, "-k"),
        ("train absent.txt -o a.lm", 1, "no file absent.txt"),
        ("train titles.txt -o ./titles.txt", 1, "also an input"),
        ("train t*.txt -o titles.txt", 1, "also an input"),
        ("train titles.txt -o a.probing", 1, "KenLM"),
        ("convert news.lm news.lm", 1, "also an input"),
        ("train news.lm -o missing/a.lm", 1, "create the directory"),
        ("train titles.txt -o .", 1, "name of a file"),
        pytest.param("train titles.txt -o /dev/null", 1, "not a plain file", marks=unix),
        ("train news.lm -o a.lm", 1, "is a model"),
        ("train titles.txt -o a.lm --encoding base64", 1, "unknown encoding"),
        ("train titles.txt -o a.lm --prune a", 1, "--prune"),
        ("score titles.txt", 1, "not a model"),
        ("info .", 1, ".: Permission denied" if sys.platform == "win32" else "directory"),
        ("generate news.lm --strategy beem", 1, "sample, greedy, beam"),
    ],
)
def test_a_user_error_is_one_line(markov, tmp_path, line, status, message):
    [stderr_text] = markov(line, status).splitlines()
    assert message in stderr_text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["news.lm", "titles.txt"]


def test_help_has_examples_and_imports_no_numpy(markov):
    for command in "train count convert prune mix score perplexity next generate info".split():  # noqa: SIM905
        assert f"markov {command} " in markov(f"{command} --help").partition("Examples:")[2]
    imports = subprocess.run(
        [sys.executable, "-Ximporttime", *MARKOV[1:], "--help"], capture_output=True, timeout=120
    )
    assert b"typer" in imports.stderr
    assert b"numpy" not in imports.stderr


def test_scoring_answers_line_by_line_and_ends_quietly_on_a_closed_pipe(lm):
    with start_process([*MARKOV, "score", "news.lm"]) as process:
        for line in ["我爱吃苹果", "", "国产"] * 3:
            process.stdin.write(line.encode() + b"\r\n")
            assert float(process.stdout.readline()) == pytest.approx(lm.log_prob(line), abs=1e-5)
        process.stdout.close()
        process.stdin.write(b"more\n")
        assert [line for line in process.stderr if b"compiling" not in line] == []
        assert process.wait() == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C goes to a whole console there")
def test_ctrl_c_ends_the_first_compilation(lm, tmp_path):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **ALWAYS_COMPILE}
    interrupted = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start_process([*MARKOV, "score", "news.lm"], env=env, preexec_fn=interrupted) as process:
        assert b"compiling" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_assumptions_are_logged(lm, tmp_path, capsys):
    (tmp_path / "a.txt").write_text("1\tthe first line\n2\tthe second line\n")
    assert cli.run_command(["train", "a.txt", "-o", "a.lm"]) == 0
    column, tokenizer = capsys.readouterr().err.splitlines()
    assert column.startswith("markov: a.txt: took column 2 as the text")
    assert tokenizer.startswith("markov: the text is not Chinese, so the tokenizer is words")


@pytest.mark.slow
def test_an_ascii_locale_changes_nothing(lm):
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    trained = subprocess.run(
        [*MARKOV, "train", "-", "-o", "猫.lm"],
        input=TITLES.encode(),
        env=env,
        capture_output=True,
        timeout=120,
    )
    assert trained.stderr.decode().count("markov: warning: the text is too small") == 1
    out = subprocess.check_output(
        [*MARKOV, "generate", "猫.lm", "国产", "--strategy", "greedy"], env=env, timeout=120
    )
    assert out.decode() == lm.greedy("国产").text + os.linesep


def test_long_work_shows_progress_on_a_terminal_only(lm, monkeypatch, capsys):
    monkeypatch.setattr(input_options, "PROGRESS_DELAY", 0)
    for terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=terminal: answer)
        assert cli.run_command(["perplexity", "news.lm", "titles.txt"]) == 0
        out, err = capsys.readouterr()
        assert out.startswith("perplexity")
        assert ("reading" in err) == terminal


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("train big.gz -o a.lm", gzip.compress(b"a" * 2**24) * 200, b"line 1 is longer than"),
        (
            "info big.gz",
            gzip.compress(b"\\data\\\nngram 1=1999999999\n\\1-grams:\n-1 </s>\n\\end\\"),
            b"only 1",
        ),
    ],
    ids=["a line of 3 GB", "a header of billions"],
)
def test_rejections_fit_under_a_memory_cap(lm, tmp_path, command, content, message):
    import resource

    (tmp_path / "big.gz").write_bytes(content)
    result = subprocess.run(
        [*MARKOV, *command.split()],
        capture_output=True,
        timeout=120,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert result.returncode == 1
    assert message in result.stderr
