import errno
from io import BytesIO, FileIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jhz.hdf5 import DiskFullBuffer


class SmallDisk(FileIO):
    """Writes up to byte 20, in short writes as a real file may."""

    def write(self, content):
        if self.tell() >= 20:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(content[: min(3, 20 - self.tell())])


class SmallBuffer(DiskFullBuffer, SmallDisk):
    pass


@given(
    st.lists(st.tuples(st.integers(0, 40), st.binary(min_size=1)), min_size=1), st.integers(0, 40)
)
def test_what_was_written_reads_back_after_the_disk_fills(tmp_path_factory, writes, start):
    buffer, expected = SmallBuffer(tmp_path_factory.mktemp("disk") / "file"), BytesIO()
    for file in (buffer, expected):
        for offset, content in writes:
            file.seek(offset)
            assert file.write(content) == len(content)
    buffer.seek(start)
    buffer.readinto(actual := bytearray(b"x" * 16))
    assert actual == expected.getvalue()[start : start + 16].ljust(16, b"\0")
    if len(expected.getvalue()) > 20:
        with pytest.raises(OSError, match="No space"), buffer:
            pass
    else:
        with buffer:
            pass
