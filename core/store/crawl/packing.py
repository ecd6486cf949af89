"""How a spider run's HTML and links are stored."""

import struct
import sys
from collections.abc import Sequence

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

KEY_TYPE = "<i8"  # of packed keys, in numpy's words


def pack_html(body: bytes) -> bytes:
    return zstd.compress(body, 1)


def unpack_html(packed: bytes) -> bytes:
    return zstd.decompress(packed)


def pack_keys(keys: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(keys)}q", *keys)
