from pathlib import Path

import pytest

from kentroid.files import check_output, open_output


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")

    def fail():
        with open_output(target) as draft:
            draft.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    target = tmp_path / "out.csv"
    target.touch(mode=0o600)
    with open_output(target) as draft:
        draft.write(b"new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_refused_under_any_name(tmp_path, link):
    source, alias = tmp_path / "in.csv", tmp_path / "alias.csv"
    source.write_text("data")
    getattr(alias, link)(source)
    with pytest.raises(ValueError, match="never overwritten"), open_output(alias, [source]):
        pass


def test_a_file_that_another_program_holds_is_refused_at_once(tmp_path, monkeypatch):
    (target := tmp_path / "out.xlsx").write_text("old")

    def held(*_):
        raise PermissionError(13, "Permission denied")  # As Windows answers while Excel has the file.

    monkeypatch.setattr(Path, "open", held)
    with pytest.raises(ValueError, match=r"out\.xlsx: it is open in another program"):
        check_output(target)
