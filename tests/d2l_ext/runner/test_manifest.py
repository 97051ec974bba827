import pytest

from d2l_ext.runner.manifest import OutputPaths, track_output


def write(requested, text, outputs=None):
    with track_output((outputs or OutputPaths()).reserve_path(requested)) as path:
        path.write_text(text)
    return path.name


def test_tracked_file_is_overwritten_until_edited(tmp_path, capsys):
    requested = tmp_path / "new" / "a.log"
    assert [write(requested, text) for text in ("one", "two")] == ["a.log"] * 2
    assert capsys.readouterr().err == ""
    requested.write_text("edited")
    assert [write(requested, text) for text in ("three", "four")] == ["a.2.log"] * 2
    assert [path.read_text() for path in sorted(requested.parent.glob("a.*"))] == ["four", "edited"]
    assert "Writing a.2.log instead" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["file", "directory", "link", "dangling link"])
def test_untracked_entry_is_never_overwritten(tmp_path, kind, request):
    requested = tmp_path / "a.log"
    if "link" in kind:
        request.getfixturevalue("symbolic_links")
        write(requested, "tracked")
        requested.rename(tmp_path / "kept")
        requested.symlink_to(tmp_path / ("kept" if kind == "link" else "gone"))
    else:
        requested.touch() if kind == "file" else requested.mkdir()
    assert write(requested, "new") == "a.2.log"


@pytest.mark.parametrize("content", ["", "[1]", '{"a.log": null}'])
def test_corrupt_manifest_tracks_no_files(tmp_path, content):
    write(tmp_path / "a.log", "tracked")
    (tmp_path / ".d2l-ext-files.json").write_text(content)
    assert write(tmp_path / "a.log", "new") == "a.2.log"


def test_path_is_reserved_only_once_per_run(tmp_path):
    (tmp_path / "a.log").touch()
    outputs = OutputPaths()
    names = [write(tmp_path / name, name, outputs) for name in ("a.log", "a.2.log")]
    assert names == ["a.2.log", "a.2.2.log"]
