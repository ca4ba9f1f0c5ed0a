"""Opening a text file in any supported compression format and encoding."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from charset_normalizer import from_bytes

from ...errors import InconclusiveError

HEAD_LINE_COUNT = 50  # lines from which the format and the dialect are detected
BLOCK_SIZE = 2**18
# A few accented letters fit many code pages, so Unicode comes first, then what Excel uses most.
ENCODING_GROUPS = [["ascii", "utf_8"], ["utf_16", "utf_16_le", "utf_16_be", "cp1252"], None]


def open_zip_member(path: Path, mode: str) -> Any:
    """Return a binary stream of the only file in the zip archive `path`.

    `mode` is ignored: it matches the signature of the other DECOMPRESSORS. Raises InconclusiveError
    unless the archive has exactly one file, and that file is not encrypted.
    """
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1:
            raise InconclusiveError(
                f"the archive contains {len(members)} files; extract the data file"
            )
        if members[0].flag_bits & 1:
            raise InconclusiveError("the archive is encrypted; extract it first")
        return archive.open(members[0])


DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": open_zip_member,
}


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path` that precedes any compression suffix."""
    is_compressed = path.suffix.lower() in DECOMPRESSORS
    return (Path(path.stem) if is_compressed else path).suffix.lower()


def open_binary(path: Path) -> BinaryIO:
    """Return a binary stream of `path`, decompressed according to its suffix."""
    stream: BinaryIO = DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")
    return stream


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    def open(self, newline: str | None = "") -> io.TextIOWrapper:
        return io.TextIOWrapper(open_binary(self.path), self.encoding, newline=newline)

    def read_text(self) -> str:
        with self.open(newline=None) as stream:
            return stream.read()

    def read_head(self) -> str:
        """Return the first HEAD_LINE_COUNT lines as one string."""
        with self.open() as stream:
            return "".join(islice(stream, HEAD_LINE_COUNT))


def read_encoding_sample(path: Path) -> bytes:
    """Return about BLOCK_SIZE leading bytes of `path`, and the next block that is not ASCII."""
    with open_binary(path) as stream:
        sample = stream.read(BLOCK_SIZE)
        if b"\0" in sample:  # UTF-16 cannot be split at the byte of a line feed
            return sample
        sample += stream.readline()
        while block := stream.read(BLOCK_SIZE) + stream.readline():
            if not block.isascii():
                return sample + block
    return sample


def detect_text_encoding(path: Path) -> TextFile:
    """Return a TextFile for `path` with its detected encoding.

    Raises InconclusiveError if no encoding decodes the first lines without a NUL character.
    """
    sample = read_encoding_sample(path)
    for group in ENCODING_GROUPS:
        if (match := from_bytes(sample, cp_isolation=group).best()) is None:
            continue
        file = TextFile(path, "utf-8-sig" if match.encoding == "utf_8" else match.encoding)
        # UTF-16 without a byte-order mark is also valid UTF-8, with a NUL after each letter.
        if "\0" not in file.read_head():
            return file
    raise InconclusiveError("not a text file, and the suffix matches no supported binary format")
