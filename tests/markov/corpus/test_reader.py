import bz2
import gzip
import io
import json
import lzma
import tarfile
import unicodedata
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import NgramModel, read_corpus, tokenize
from markov.files import decoding

LINES = ["我 爱 café", "你 好 , 世界", '他 说 " 好 "']
TOKENS = [line.split() for line in LINES]
CLEAN = "\n".join(LINES) + "\n"
QUOTED = ['"' + line.replace('"', '""') + '"' for line in LINES]


def format_numbered(template, lines=LINES):
    return "".join(template.format(i, line) + "\n" for i, line in enumerate(lines))


RECORDS = {
    "plain.txt": (CLEAN, None),
    "toutiao.txt": (format_numbered("{}_!_101_!_news_!_{}_!_甲,乙"), None),
    "tnews.jsonl": ("".join(json.dumps({"id": 1, "sentence": x}) + "\n" for x in LINES), None),
    "json.txt": ("".join(json.dumps({"Text": x}, ensure_ascii=False) + "\n" for x in LINES), None),
    "field.json": ("".join(json.dumps({"text": "-", "t": x.split()}) + "\n" for x in LINES), "t"),
    "array.json": (json.dumps(LINES, indent=1, ensure_ascii=False).replace("\n", "") + "\n", None),
    "table.csv": ("id,Title \n" + format_numbered("{},{}", QUOTED), "title"),
    "excel.csv": ("sep=;\nid;title;\n;;\n" + format_numbered("{};{};", QUOTED), "title"),
    "csv.txt": ("id,title\n" + format_numbered("{},{}", QUOTED), "title"),
    "quoted.tsv": ("id\ttitle\n" + format_numbered("{}\t{}", QUOTED), "title"),
    "titled.csv": ("Headlines,\n\nid,title\n" + format_numbered("{},{}", QUOTED), "title"),
    "commas.tsv": ("id,title\n" + format_numbered("{},{}", QUOTED), "title"),
    "broken.tsv": (f'id\ttitle\n0\t"{LINES[0]}\n{LINES[1]}"\n1\t{QUOTED[2]}\n', "title"),
    "bare.tsv": (format_numbered('{}\t"x y\t{}'), 3),
}
SAVED_AS = {
    "clean": str,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed": lambda text: text.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    "bom": lambda text: "\ufeff" + text,
    "joined boms": lambda text: text.replace("\n", "\n\ufeff"),
    "no final newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \n"),
    "repeated spaces": lambda text: text.replace(" 爱 ", "  爱   "),
}


def read_tokens(directory, name, content, **options):
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_corpus(directory / name, "space", **options))


@pytest.mark.parametrize("name", RECORDS)
def test_wide_spaces_and_decomposed_accents_do_not_change_raw_text(tmp_path, name):
    text, field = RECORDS[name]
    changed = unicodedata.normalize("NFD", text.replace(" 爱 ", "\u00a0 爱\u3000"))
    (tmp_path / name).write_text(changed, encoding="utf-8")
    expected = [tokenize(line, "words") for line in LINES]
    assert list(read_corpus(tmp_path / name, "words", field=field)) == expected


@pytest.mark.parametrize("name", RECORDS)
def test_files_as_people_save_them_give_the_clean_model(tmp_path, train, serialize_model, name):
    text, field = RECORDS[name]
    expected = serialize_model(train(LINES))
    for variant, change in SAVED_AS.items():
        assert read_tokens(tmp_path, name.upper(), change(text), field=field) == TOKENS, variant
        assert (
            serialize_model(train(read_corpus(tmp_path / name.upper(), "space", field=field)))
            == expected
        )
    for suffix, library in [
        (".GZ", gzip),
        (".bz2", bz2),
        (".xz", lzma),
        (".zst", decoding.get_compressor(Path("a.zst"))),
    ]:
        assert (
            read_tokens(tmp_path, name + suffix, library.compress(text.encode()), field=field)
            == TOKENS
        )
    for encoding in ("gb18030", "utf-16"):
        assert (
            read_tokens(tmp_path, name, text.encode(encoding), field=field, encoding=encoding)
            == TOKENS
        )


@pytest.mark.parametrize(
    "text",
    [
        "我\t爱\t猫\n我\t爱\t狗\n" * 20,
        "Hello, world\nGoodbye, moon\n" * 3,
        "{猫} 来 了\n",
        "Hi, how are you today\n" * 100,
    ],
)
def test_plain_text_is_not_taken_for_records(tmp_path, text):
    assert read_tokens(tmp_path, "a.txt", text) == [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    ("name", "content", "field", "message"),
    [
        ("a.txt", "ok\r\nok\r我爱猫\n".encode("gbk"), None, "a.txt, line 3 .* --encoding"),
        ("a.txt", "我爱猫\n".encode("utf-16"), None, "line 1 .* --encoding"),
        ("a.txt", "plain words\n".encode("utf-16-le"), None, "line 1 .* --encoding"),
        ("a.txt", "ok\n猫".encode()[:-1], None, "line 2 .* --encoding"),
        ("a.txt.gz", gzip.compress(b"a b c\n" * 99)[:-9], None, "not a whole .gz"),
        ("a.txt.xz", b"plain", None, "not a whole .xz"),
        ("a.txt", "1_!_2_!_c_!_t_!_\n\nstray\n", None, "line 3: 1 column, where"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', None, "line 2: not JSON"),
        ("a.jsonl", '{"text": null}', None, "line 1: .* null"),
        ("a.jsonl", '{"text": "\\ud800"}', None, "surrogate"),
        ("a.jsonl", '{"title": "a", "id": 1}', None, "--field .* 'title', 'id'"),
        ("a.txt", '{\n  "data": ["a"]\n}', None, "line 1: not JSON"),
        ("a.txt", "{'text': 'a b'}\n", None, "line 1: not JSON"),
        ("a.json", '[\n"a",\n"b', None, "line 2: .* cut off"),
        ("a.json", '[\n"a",\n7]', None, "line 3: expected text"),
        ("a.json", '[{"q": "a b", "a": "c d"}]', None, "--field .* 'q', 'a'"),
        ("a.txt.zst", b"plain", None, "not a whole .zst"),
        ("a.csv", "id,title\n1,a\n", None, "--field .* 'id', 'title'"),
        ("a.csv", "id,title\n1,a\n", "text", "no field 'text'.* 'id', 'title'"),
        ("a.csv", "id,title\n1,a\n", 3, "no column 3"),
        ("a.csv", 'id,title\n1,"a\nb"\n2,c,d\n', "title", "line 4: 3 columns"),
        ("a.csv", 'id,title\n1,a\n2,"b\n3,c\n', "title", "line 3: check the quotes"),
        ("a.txt", "id,title\n1,a\n", None, "cannot infer the text column"),
        ("a.jsonl", '{"meta": {}}\n', "meta.text", "no field 'meta.text'; there are none$"),
        ("a.txt", "我爱猫\n", "title", "no field 'title'"),
    ],
    ids=lambda value: None if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_line(tmp_path, name, content, field, message):
    with pytest.raises(ValueError, match=message):
        read_tokens(tmp_path, name, content, field=field)


def test_directories_are_read_in_order_without_hidden_files(tmp_path):
    for name in ("b/2.txt", "a.txt", ".hidden", ".git/x"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert list(read_corpus(tmp_path, "space")) == [["a.txt"], ["b/2.txt"]]
    with pytest.raises(FileNotFoundError):
        read_corpus([tmp_path, tmp_path / "missing"])


@pytest.mark.usefixtures("symbolic_links")
@pytest.mark.usefixtures("symbolic_links")
def test_directory_links_are_followed_once_and_its_models_left_out(tmp_path, train, caplog):
    directory = tmp_path / "corpus"
    for name in ("corpus/a.txt", "elsewhere/b.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(name)
    links = {"far": "../elsewhere", "loop": ".", "same.txt": "a.txt", "broken.txt": "nowhere"}
    for name, target in links.items():
        (directory / name).symlink_to(target)
    for name in ("m.lm", "m.arpa.gz", "n.arpa"):
        train(LINES).save(directory / name)
    (directory / "n.arpa").rename(directory / "n.txt")
    assert list(read_corpus(directory, "space")) == [["corpus/a.txt"], ["elsewhere/b.txt"]]
    skipped = [Path(message.split(": ")[0]).name for message in caplog.messages]
    assert skipped == ["broken.txt", "m.arpa.gz", "m.lm", "n.txt"]
    with pytest.raises(ValueError, match="ARPA model, not text"):
        list(read_corpus(directory / "n.txt"))


def test_wildcards_that_no_shell_expanded(tmp_path):
    for name in ("b.txt", "a.txt", "[a].txt", "c.md"):
        (tmp_path / name).write_text(name)
    assert list(read_corpus(tmp_path / "?.t*", "space")) == [["a.txt"], ["b.txt"]]
    assert list(read_corpus(tmp_path / "[a].txt", "space")) == [["[a].txt"]]
    with pytest.raises(FileNotFoundError):
        read_corpus(tmp_path / "*.csv")


def make_zip(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, CLEAN)
    return file.getvalue()


def make_tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.zip", make_zip("a.txt"), "zip archive"),
        ("a.xlsx", make_zip("[Content_Types].xml"), "spreadsheet"),
        ("a.tar", make_tar(), "tar archive"),
        ("a.tar.gz", gzip.compress(make_tar()), "tar archive"),
        ("a.txt", gzip.compress(b"text"), "gzip"),
        ("a.klm", b"mmap lm http://kheafield.com/code format version 5\n\0\0", "KenLM"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_binary_formats_are_identified(tmp_path, name, content, kind):
    for read in (
        lambda: read_tokens(tmp_path, name, content),
        lambda: NgramModel.load(tmp_path / name),
    ):
        with pytest.raises(ValueError, match=kind) as caught:
            read()
        assert "encoding" not in str(caught.value)


def test_the_suggested_encodings_leave_out_the_one_that_failed(tmp_path):
    with pytest.raises(ValueError, match=r"not gbk: .* gb18030"):
        read_tokens(tmp_path, "a.txt", "𠮷".encode("gb18030"), encoding="gbk")
    with pytest.raises(ValueError, match=r"not gb18030: .* utf-8 or utf-16$"):
        read_tokens(tmp_path, "a.txt", b"\xff\xff", encoding="gb18030")


def test_a_corpus_carries_its_tokenizer(tmp_path, train):
    (tmp_path / "a.txt").write_text("我爱吃苹果", encoding="utf-8")
    corpus, unnamed = read_corpus(tmp_path / "a.txt", "jieba"), read_corpus(tmp_path / "a.txt")
    assert list(corpus) == list(unnamed) == [["我", "爱", "吃", "苹果"]]
    assert train(unnamed, tokenizer="char").evaluate(unnamed)[2:4] == (0, 6)
    with pytest.raises(ValueError, match="jieba tokenizer, not char"):
        train(corpus, tokenizer="char")
    with pytest.raises(ValueError, match="tokenizer='char'"):
        train(["我"], tokenizer="char").perplexity(corpus)


@given(st.text("a猫\r\n", max_size=40), st.integers(1, 9))
def test_any_block_size_and_any_spans_give_each_line_once(scratch_directory, text, size):
    path = scratch_directory / "lines.txt"
    path.write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", size)
        blocks = list(decoding.iter_whole_lines(decoding.read_text(path, "utf-8"), ""))
    numbers = [(b.line_number + i, x) for b in blocks for i, x in enumerate(b.text.split("\n"))]
    assert numbers == list(enumerate(text.splitlines(), 1))
    spans = [range(start, start + size) for start in range(0, len(text.encode()), size)]
    parts = ["".join(piece.text for piece in decoding.read_text(path, "utf-8", s)) for s in spans]
    assert " ".join(parts).split() == text.split()
