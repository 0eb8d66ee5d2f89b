"""Files are written whole or not at all."""

import os

import pytest
from command import files_of_at_most

from sampan._files import replacing, write_file


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "result").write_text("earlier")
    return tmp_path / "result"


def test_an_interrupted_write_leaves_only_the_earlier_file(earlier):
    with pytest.raises(KeyboardInterrupt), replacing(earlier) as file:
        file.write(b"half")
        file.flush()
        raise KeyboardInterrupt
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize("size", [200, 200_000], ids=["on closing", "on writing"])
def test_a_write_that_does_not_fit_names_the_file(earlier, size):
    with files_of_at_most(100), pytest.raises(OSError, match="too large") as raised:
        write_file(earlier, bytes(size))
    assert raised.value.filename == str(earlier)
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["missing/result", ".", "result/under", "loop", "x" * 300])
def test_a_bad_path_fails_before_the_work(earlier, name):
    (earlier.parent / "loop").symlink_to("loop")
    with pytest.raises(OSError) as raised, replacing(earlier.parent / name):
        pytest.fail("the work began")
    assert raised.value.filename == str(earlier.parent / name)


def test_an_error_about_another_file_keeps_its_name(earlier):
    with pytest.raises(FileNotFoundError, match="absent"), replacing(earlier):
        (earlier.parent / "absent").read_text()


def test_links_and_modes_are_kept(earlier, tmp_path):
    earlier.chmod(0o640)
    (tmp_path / "link").symlink_to("result")
    write_file(tmp_path / "link", "später")
    assert (tmp_path / "link").is_symlink()
    assert (earlier.read_bytes(), earlier.stat().st_mode & 0o777) == ("später".encode(), 0o640)
    write_file(tmp_path / ("n" * 255), b"")
    (tmp_path / "usual").touch()
    assert (tmp_path / ("n" * 255)).stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_not_replaced(earlier):
    earlier.chmod(0o444)
    with pytest.raises(PermissionError):
        write_file(earlier, "later")


def test_a_pipe_stays_one_and_is_sent_the_whole(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(tmp_path / "pipe") as file:
            file.write(b"..ole")
            file.seek(0)
            file.write(b"wh")
        assert reader.read() == b"whole"
    assert (tmp_path / "pipe").is_fifo()


def test_standard_output_is_added_to_although_a_file_is_behind_it(capfd):
    os.write(1, b"before ")
    write_file("/dev/stdout", "ours")
    os.write(1, b" after")
    assert capfd.readouterr().out == "before ours after"
