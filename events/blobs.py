"""Content that the log stores once, by its hash."""

import hashlib
import zlib
from collections.abc import Callable
from typing import NamedTuple

from .base import Blob
from .masking import Masker

Load = Callable[[Blob], bytes]
Store = Callable[[bytes], Blob]
_SAMPLE_BYTES = 64


class Packed(NamedTuple):
    """This is a blob in the form in which it is stored."""

    hash: str
    codec: str
    data: bytes


def pack(data: bytes) -> tuple[Blob, Packed]:
    digest = hashlib.sha256(data).hexdigest()
    # Deflate is slowest on what it cannot shrink, and only such data hardly ever repeats a byte.
    is_noise = len(set(data[-_SAMPLE_BYTES:])) > _SAMPLE_BYTES * 0.75 and len(data) < 1 << 16
    small = data if is_noise else zlib.compress(data, 3)
    packed = Packed(digest, "zlib", small) if len(small) < len(data) else Packed(digest, "raw", data)
    return Blob(blob=digest, size=len(data)), packed


def unstored(text: bytes) -> Blob:
    """Returns a blob that no log holds. `LogReader.load` gives its content all the same."""
    return Blob(blob=hashlib.sha256(text).hexdigest(), size=len(text), content=text.decode())


class Packer:
    """A packer gathers the blobs of events that are about to be written, with secrets masked."""

    def __init__(self, masker: Masker) -> None:
        self.packed: dict[str, Packed] = {}
        self._masker = masker

    def store(self, content: bytes) -> Blob:
        blob, packed = pack(self._masker.mask(content))
        self.packed[blob.blob] = packed
        return blob
