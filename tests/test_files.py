"""Atomic file replacement."""

import os

import pytest

import pnsvm
from pnsvm.files import write_text

pytestmark = pytest.mark.skipif(os.name != "posix", reason="permissions and links are POSIX's")


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    file = tmp_path / "a"
    file.touch()
    file.chmod(mode)
    write_text(file, "new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", mode)


@pytest.mark.parametrize("name", ["long" * 100, "loop"], ids=["long", "loop"])
def test_invalid_paths_are_rejected(tmp_path, name):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(pnsvm.InputError, match="Cannot write"):
        write_text(tmp_path / name, "new")
