"""Checksums that tell whether a file is still what jhz wrote. They travel with the files.

A *sealed* file holds its own SHA-256, in a comment or metadata field. A *manifest* is a sealed JSON
file that also holds the SHA-256 of each file written with it.
"""

import hashlib
import json
import re
import zlib
from pathlib import Path
from typing import Any

BLANK_SEAL = "jhz-sha256:" + "0" * 64
"""A writer puts this text in a file's content, and `seal_content` fills in the digits."""
_SEAL = re.compile(rb"jhz-sha256:([0-9a-f]{64})")
_MAX_SEALED_BYTES = 2**28  # A larger file is no figure, report or spectrum, and is not read.


def hash_file(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seal_content(content: bytes) -> bytes:
    """`content` with its first seal set to the SHA-256 that it has with a `BLANK_SEAL` there."""
    return _set_seal(content, hashlib.sha256(_set_seal(content, "0" * 64)).hexdigest())


def _set_seal(content: bytes, digest: str) -> bytes:
    match = _SEAL.search(content)
    if match is None:
        raise ValueError("content has no seal to set; it must contain BLANK_SEAL.")
    head, tail = content[: match.start(1)] + digest.encode(), content[match.end() :]
    if content.startswith(b"\x89PNG"):  # The seal ends a text chunk, whose CRC follows.
        tail = zlib.crc32(head[head.rfind(b"tEXt") :]).to_bytes(4) + tail[4:]
    return head + tail


def verify_seal(path: Path) -> bool | None:
    """Whether the file matches its seal, or None if it has no seal."""
    content = path.read_bytes() if path.stat().st_size <= _MAX_SEALED_BYTES else b""
    return seal_content(content) == content if _SEAL.search(content) else None


def write_manifest(path: Path, fields: dict[str, Any]) -> None:
    """Write `fields` as sealed JSON, with the `checksums` of the other files in its directory."""
    checksums = {other.name: hash_file(other) for other in sorted(path.parent.iterdir())}
    manifest = {"seal": BLANK_SEAL} | fields | {"checksums": checksums}
    text = json.dumps(manifest, indent=2, ensure_ascii=False, default=lambda value: value.item())
    path.write_bytes(seal_content(f"{text}\n".encode()))


def read_manifest(path: Path) -> dict[str, Any]:
    """A manifest's fields; none if the file is missing or is not a JSON object."""
    try:
        return {**json.loads(path.read_bytes())}
    except (OSError, ValueError, TypeError):
        return {}
