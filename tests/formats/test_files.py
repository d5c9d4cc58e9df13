"""An output file is whole or absent."""

import os
import stat

import pytest

import grayfactor as gf
from grayfactor.formats.files import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", [".", "absent/out"])
def test_an_unwritable_path_fails_on_entry(tmp_path, name):
    with pytest.raises(gf.InputError, match="cannot be written"), replacing(tmp_path / name):
        pytest.fail("the block ran")


@posix
def test_permissions_are_the_usual_ones_or_the_old_ones(tmp_path):
    usual, new, private = tmp_path / "usual", tmp_path / "new", tmp_path / "private"
    usual.touch()
    private.touch(0o600)
    with replacing(new), replacing(private):
        pass
    assert new.stat().st_mode == usual.stat().st_mode
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


@posix
def test_a_link_keeps_pointing_at_the_file(tmp_path):
    (tmp_path / "link").symlink_to("target")
    with replacing(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "new"


@posix
def test_standard_output_is_written_in_place(capfd):
    os.write(1, b"one ")
    with replacing("/dev/stdout") as file:
        file.write(b"two")
    assert capfd.readouterr().out == "one two"
