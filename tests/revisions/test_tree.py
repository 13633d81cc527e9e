import io
import tarfile

import pytest

from repro.revisions.request import CannotCompareError
from repro.revisions.tree import unpack

COMMIT = "a" * 40


def test_nothing_is_written_or_read_through_a_link_or_outside_the_tree(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("not the commit's")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        for name, target in [("top/folder", outside), ("top/folder/link", "x"), ("top/a.py", outside / "kept")]:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(link)
        for name in ("top/folder/new", "top/../outside/new", f"top/{outside}/new"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    tree = unpack(tmp_path / "a.tar.gz", COMMIT, tmp_path / "tree")
    assert (list(tree.files), tree.read("a.py")) == (["folder/new"], b"")
    assert [path.name for path in outside.iterdir()] == ["kept"]


def test_a_damaged_archive_says_so(tmp_path):
    (tmp_path / "a.tar.gz").write_text("<html>")
    with pytest.raises(CannotCompareError, match="damaged"):
        unpack(tmp_path / "a.tar.gz", COMMIT, tmp_path / "tree")
