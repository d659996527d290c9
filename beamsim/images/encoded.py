"""PNG and JPEG files, checked without decoding them so that a build can pass their bytes through."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..geometry.pixels import Size, check_size
from ..plumbing.checksums import crc32
from ..plumbing.errors import BeamsimError, damaged
from ..plumbing.files import PathLike, read_bytes

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MAX_BYTES = 256 << 20
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class Encoded(NamedTuple):
    data: bytes
    size: Size
    is_depth: bool  # A one-channel, 16-bit PNG.


def read_encoded(path: PathLike) -> Encoded:
    return checked_encoded(read_bytes(path, _MAX_BYTES), path)


def checked_encoded(data: bytes, path: object) -> Encoded:
    """`path` names the bytes in errors."""
    try:
        if data.startswith(PNG_SIGNATURE):
            encoded = _checked_png(data, path)
        elif data.startswith(b"\xff\xd8"):
            encoded = _checked_jpeg(data, path)
        elif data[:64].strip(b"\0"):
            raise BeamsimError(
                f"{path}: this is not a PNG or JPEG file, whatever its name says. Convert it to one."
            )
        else:
            raise damaged(path, "empty file")
    except struct.error:
        raise damaged(path, "the file is cut short") from None
    check_size(encoded.size, path)
    return encoded


def read_encoded_depth(path: PathLike) -> Encoded:
    encoded = read_encoded(path)
    if not encoded.is_depth:
        raise BeamsimError(
            f"{path}: this is a picture, not a depth map. Depth must be a one-channel, 16-bit PNG."
        )
    return encoded


def png_chunks(data: Any) -> Iterator[tuple[bytes, memoryview, int]]:
    """Each chunk's type, the bytes that its checksum covers (type and contents), and that checksum."""
    view, at, kind = memoryview(data), len(PNG_SIGNATURE), b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        end = at + 8 + length
        yield kind, view[at + 4 : end], struct.unpack_from(">I", data, end)[0]
        at = end + 4


def _checked_png(data: bytes, path: object) -> Encoded:
    first, width, height, bits, colour = struct.unpack_from(">4sIIBB", data, 12)
    kinds = set()
    for kind, body, checksum in png_chunks(data):
        if crc32(body) != checksum:
            raise damaged(path, "a PNG checksum is wrong")
        kinds.add(kind)
    if first != b"IHDR" or b"IDAT" not in kinds:
        raise damaged(path, "the PNG has no header or no pixels")
    return Encoded(data, (width, height), bits == 16 and colour == 0)


def _checked_jpeg(data: bytes, path: object) -> Encoded:
    at, size = 2, None
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or (marker == 0xDA and size is None):
            raise damaged(path, "the JPEG's markers are broken")
        if marker == 0xDA and size is not None:  # The pixels follow, and cannot contain the end marker.
            if data.rfind(b"\xff\xd9", at) < 0:
                raise damaged(path, "the file is cut short")
            return Encoded(data, size, False)
        if marker in _JPEG_FRAME_MARKERS:
            size = struct.unpack_from(">HH", data, at + 5)[::-1]
        at += 1 if marker == 0xFF else 2 + length
