import gzip
import io
import random
import stat
import tarfile
import zipfile
from contextlib import suppress

import pytest

from bot.archives import ArchiveError, unpack
from bot.file_names import safe_name

LIMITS = {"max_bytes": 10_000, "max_files": 5}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), kind
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


each_format = pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred), ("A.TGZ", tarred)])


@each_format
def test_files_keep_their_folders_and_litter_is_dropped(name, pack):
    content = pack({"./run.py": b"1", "data/x.npy": b"2", "__MACOSX/._run.py": b"3"})
    assert unpack(name, content, **LIMITS) == {"run.py": b"1", "data/x.npy": b"2"}


def test_gzip_and_files_that_must_stay_whole():
    assert unpack("x.npy.gz", gzip.compress(b"x"), **LIMITS) == {"x.npy": b"x"}
    assert unpack("x.npz", zipped({"a.npy": b"x"}), **LIMITS) == {}


@each_format
@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"../up": b""}, "unsafe"),
        ({"a/../../up": b""}, "unsafe"),
        ({"/absolute": b""}, "unsafe"),
        ({"..\\up": b""}, "unsafe"),
        ({"a": b"", "a/b": b""}, "repeated"),
        ({"bomb": bytes(3_000_000)}, "too large"),
        ({"a": bytes(6000), "b": bytes(6000)}, "too large"),
        (dict.fromkeys("abcdef", b""), "too many"),
    ],
)
def test_refusals(name, pack, files, reason):
    with pytest.raises(ArchiveError, match=reason):
        unpack(name, pack(files), **LIMITS)


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE])
def test_tar_links_and_devices(kind):
    with pytest.raises(ArchiveError, match="link"):
        unpack("a.tgz", tarred({"a": b""}, kind), **LIMITS)


def test_zip_links_and_unbounded_methods():
    link = zipfile.ZipInfo("a")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(ArchiveError, match="link"):
        unpack("a.zip", zipped({link: b"target"}), **LIMITS)
    with pytest.raises(ArchiveError, match="compression"):
        unpack("a.zip", zipped({"a": b"1"}, zipfile.ZIP_BZIP2), **LIMITS)


@each_format
def test_damage_raises_nothing_but_archive_error(name, pack):
    generator = random.Random(0)
    whole = pack({"a/b.py": b"print(1)" * 20, "c": b"2"})
    with pytest.raises(ArchiveError, match="damaged"):
        unpack(name, whole[: len(whole) // 2], **LIMITS)
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] = generator.randrange(256)
        with suppress(ArchiveError):
            assert all(safe_name(path) == path for path in unpack(name, bytes(damaged), **LIMITS))
