"""Text profiles as files: packed, too large, or not text at all."""

import gzip

import pytest

from harness import cprof

pytestmark = pytest.mark.host_only


@pytest.mark.parametrize("text", [b"app;main 2\n", b"@[\n    main+4\n, app]: 2\n"])
def test_gzipped_text_is_read_to_its_last_member(tmp_path, text):
    (tmp_path / "in").write_bytes(gzip.compress(text) * 3)
    assert cprof("report", "-f", "folded", tmp_path / "in").out == "app;main 6\n"


@pytest.mark.parametrize("data, words", [
    (gzip.compress(b"app;main 2\n")[:-3], "damaged or cut short"),
    (gzip.compress(b"a 1\n" * (1 << 20)) * 30, "limit"),
    ("app;main 2\n".encode("utf-16"), "UTF-16"),
    (b"app;main 2\napp;ma\0\0\0", "in:2: a NUL byte"),
], ids=["cut", "bomb", "utf-16", "nul"])
def test_what_is_no_text_is_refused_by_name(tmp_path, data, words):
    (tmp_path / "in").write_bytes(data)
    cprof("report", tmp_path / "in", status=1).assert_error(1, str(tmp_path / "in"), words)


def test_a_folded_diff_is_read_with_a_warning_but_a_numbered_name_without():
    assert "two counts" in cprof("report", "-", input="a;b 3 5\na;c 1 2\n").err
    assert cprof("report", "-", input="a;Worker 3 5\na;c 2\n").err == ""


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with open(tmp_path / "in", "wb") as file:
        file.truncate((1 << 30) + 1)
    cprof("report", tmp_path / "in", status=1).assert_error(1, "limit of 1 GiB")
