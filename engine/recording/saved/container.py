"""The zip file around a recording: its JSON members, and one long run of bytes that is stored in blocks."""

import errno
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import zstandard

from engine import limits

BLOCK_BYTES = 1 << 18
# A block has the first byte of each of its words, then the second of each, and so on. Like bytes compress better.
WORD_BYTES = 4
_CACHED_BLOCKS, _BLOCKS_AT_A_TIME = 256, 32
_ALIGNMENT = 16
_SMALL = zstandard.ZstdCompressionParameters.from_level(1, source_size=BLOCK_BYTES, min_match=7, hash_log=10)
_QUICK = zstandard.ZstdCompressionParameters.from_level(-30, source_size=BLOCK_BYTES)


class UnreadableRecording(Exception):
    pass


class Damage(ValueError):
    """Something in a file is not as the format says. Each level that it passes through adds to its path."""

    def __init__(self, what: str) -> None:
        self.what, self.path = what, ""

    def __str__(self) -> str:
        return f"{self.path.lstrip('.')}: {self.what}" if self.path else self.what


def check(condition: object, what: str) -> None:
    if not condition:
        raise Damage(what)


@contextmanager
def refusing(name: object) -> Iterator[None]:
    """Whatever goes wrong while a file is being read is the file's fault."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, EOFError) as error:
        raise UnreadableRecording(f"{name} is not a whole recording: it is truncated or damaged ({error})") from None
    except UnreadableRecording:
        raise
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise
        raise UnreadableRecording(f"{name} needs more memory than there is") from None
    except Exception as error:
        cause = str(error) if isinstance(error, Damage) else f"{type(error).__name__}: {error}"
        raise UnreadableRecording(f"{name} is a damaged recording ({cause[:300]})") from None


def read_member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    member = archive.getinfo(name)
    check(member.file_size <= most, f"it claims {member.file_size:,} B of {name}; the limit is {most:,} B")
    # Python unpacks the other methods without a bound.
    check(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{name} is packed in an unknown way")
    check(member.header_offset >= 0, f"{name} starts before the file does")
    with archive.open(member) as stream:
        content = stream.read(member.file_size)
    check(len(content) == member.file_size, f"{name} is cut short")
    return content


def parse(text: bytes) -> Any:
    containers = text.count(b"[") + text.count(b"{")
    check(containers <= limits.MAX_FILE_OBJECTS, f"{containers:,} objects; the limit is {limits.MAX_FILE_OBJECTS:,}")
    return json.loads(text)


def to_json(document: Any) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


class BlockWriter:
    """It compresses many blocks at a time, on all the computer's cores."""

    def __init__(self, archive: zipfile.ZipFile, is_quick: bool = False) -> None:
        """A quick one takes half the time, for a file that is up to half as large again."""
        self.size = self._written = 0
        self._archive = archive
        self._compressor = zstandard.ZstdCompressor(compression_params=_QUICK if is_quick else _SMALL)
        self._spare_ended = np.empty(_BLOCKS_AT_A_TIME * BLOCK_BYTES + WORD_BYTES, np.uint8)
        self._batch = self._spare_ended[:-WORD_BYTES]
        self._planes = np.empty_like(self._batch)

    def add(self, array: np.ndarray) -> int:
        """Say where its bytes start."""
        start, rest = self.size, np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        while len(rest):
            room = self._batch[self.size - self._written :]
            part, rest = rest[: len(room)], rest[len(room) :]
            room[: len(part)] = part
            self.size += len(part)
            if len(part) == len(room):
                self._flush()
        return start

    def finish(self) -> None:
        self.add(np.zeros(-self.size % WORD_BYTES, np.uint8))
        self._flush()

    def _flush(self) -> None:
        held = self.size - self._written
        blocks: list[Any] = [self._in_planes(at, min(at + BLOCK_BYTES, held)) for at in range(0, held, BLOCK_BYTES)]
        frames = self._compressor.multi_compress_to_buffer(blocks, threads=-1) if blocks else ()
        for position in range(len(blocks)):
            name = _block_name(self._written // BLOCK_BYTES + position)
            self._archive.writestr(name, frames[position].tobytes(), zipfile.ZIP_STORED)
        self._written = self.size

    def _in_planes(self, start: int, end: int) -> memoryview:
        for byte, plane in enumerate(self._planes[start:end].reshape(WORD_BYTES, -1)):
            # To cut whole words down to their lowest byte is twice as fast as to pick every fourth byte.
            plane[:] = self._spare_ended[start + byte : end + byte].view("<u4")
        return self._planes[start:end].data


class BlockReader:
    """It keeps the file open, so a recording outlives the removal or replacement of its file."""

    def __init__(self, archive: zipfile.ZipFile, name: object, size: int, word_bytes: int) -> None:
        check(size <= len(archive.filelist) * BLOCK_BYTES, "blocks are missing")
        check(word_bytes in (1, WORD_BYTES) and size % word_bytes == 0, "the blocks do not hold whole words")
        self.name, self.size, self._archive, self._word_bytes = name, size, archive, word_bytes
        self._planes = lru_cache(_CACHED_BLOCKS)(self._unpack)
        self._checked: set[int] = set()

    def read(self, start: int, size: int) -> np.ndarray:
        check(0 <= start <= start + size <= self.size, "it lies outside the blocks")
        width = self._word_bytes
        first, skipped = divmod(start, width)
        count, done = -(-(skipped + size) // width), 0
        # The bytes that are wanted start where any type may, whatever comes before them in their first word.
        found = np.empty(_ALIGNMENT + count * width, np.uint8)
        words = found[_ALIGNMENT - skipped :][: count * width].reshape(count, width)
        while done < count:
            number, offset = divmod(first + done, BLOCK_BYTES // width)
            planes = self._planes(number)[:, offset : offset + count - done]
            for byte, plane in enumerate(planes):
                words[done : done + len(plane), byte] = plane
            done += planes.shape[1]
        return found[_ALIGNMENT : _ALIGNMENT + size]

    def check_blocks(self) -> None:
        """Those that nothing has read yet, many at a time, on all the computer's cores."""
        numbers = [number for number in range(-(-self.size // BLOCK_BYTES)) if number not in self._checked]
        unpacker = zstandard.ZstdDecompressor()
        for start in range(0, len(numbers), _BLOCKS_AT_A_TIME):
            frames: list[Any] = list(map(self._frame, numbers[start : start + _BLOCKS_AT_A_TIME]))
            unpacker.multi_decompress_to_buffer(frames, threads=-1)

    def _frame(self, number: int) -> bytes:
        frame = read_member(self._archive, _block_name(number), 2 * BLOCK_BYTES)
        size = min(self.size - number * BLOCK_BYTES, BLOCK_BYTES)
        check(zstandard.frame_content_size(frame) == size, f"block {number} has the wrong size")
        return frame

    def _unpack(self, number: int) -> np.ndarray:
        with refusing(self.name):
            block = np.frombuffer(zstandard.ZstdDecompressor().decompress(self._frame(number)), np.uint8)
        self._checked.add(number)
        return block.reshape(self._word_bytes, -1)


class StoredBytes:
    """A part of the run of bytes, which is read only where it is sliced."""

    def __init__(self, blocks: BlockReader, start: int, size: int) -> None:
        self._blocks, self.start, self._size = blocks, start, size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> np.ndarray:
        start, end, _ = part.indices(self._size)
        return self._blocks.read(self.start + start, max(end - start, 0))


def _block_name(number: int) -> str:
    return f"blocks/{number}"
