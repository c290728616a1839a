"""Keeps a frozen backbone's features in a file, where they cost no memory and outlast a kill."""

import os
import zlib
from pathlib import Path

import numpy as np

from wootz._images.examples import Floats


class FeatureFile:
    """Numbered rows. Each ends with a checksum, so one that is missing or half written reads as absent."""

    def __init__(self, path: Path, width: int) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self._row_bytes = 4 * width + 4

    def read(self, row: int) -> Floats | None:
        stored = os.pread(self._file, self._row_bytes, row * self._row_bytes)
        if len(stored) < self._row_bytes or stored[-4:] != _checksum(stored[:-4]):
            return None
        return np.frombuffer(stored[:-4], np.float32)

    def write(self, row: int, features: Floats) -> None:
        content = features.tobytes()
        os.pwrite(self._file, content + _checksum(content), row * self._row_bytes)

    def close(self) -> None:
        os.close(self._file)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
