"""Images that are too large for one frame, staged in chunks until a prompt redeems them."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from ..messages import Image
from .ports import Refused
from .quota import Charge, Quota

MEDIA_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})


@dataclass(frozen=True, kw_only=True)
class UploadLimits:
    chunk_bytes: int = 96 * 1024
    image_bytes: int = 20 * 1024 * 1024
    open_uploads: int = 16
    lease: float = 120.0


@dataclass
class _Upload:
    owner: str
    media_type: str
    size: int
    sha256: str
    charge: Charge
    expiry: asyncio.TimerHandle
    data: bytearray = field(default_factory=bytearray)
    finished: bool = False


class Uploads:
    """An upload leaves by `_take` alone, so its charge is either released here or handed on, never both."""

    def __init__(self, limits: UploadLimits) -> None:
        self._limits = limits
        self._open: dict[str, _Upload] = {}
        self._ids = (f"upload-{number}" for number in count(1))

    def begin(self, owner: str, media_type: str, size: int, sha256: str, quota: Quota) -> str:
        if media_type not in MEDIA_TYPES:
            raise Refused("invalid_input", f"The type must be one of {', '.join(sorted(MEDIA_TYPES))}.")
        if not 0 < size <= self._limits.image_bytes:
            raise Refused("invalid_input", f"An image has from 1 to {self._limits.image_bytes} bytes.")
        if len(self._open) >= self._limits.open_uploads:
            raise Refused("busy", f"{len(self._open)} uploads are open already.")
        charge = quota.charge(size)
        upload_id = next(self._ids)
        self._open[upload_id] = _Upload(owner, media_type, size, sha256, charge, self._lease(upload_id))
        return upload_id

    def append(self, owner: str, upload_id: str, offset: int, chunk: bytes) -> None:
        upload = self._find(owner, upload_id)
        if offset != len(upload.data):
            raise Refused("invalid_input", f"The next chunk starts at {len(upload.data)}, not at {offset}.")
        room = min(self._limits.chunk_bytes, upload.size - offset)
        if not 0 < len(chunk) <= room:
            raise Refused("invalid_input", f"The chunk has {len(chunk)} bytes; there is room for {room}.")
        upload.data += chunk
        upload.expiry.cancel()
        upload.expiry = self._lease(upload_id)

    def finish(self, owner: str, upload_id: str) -> None:
        upload = self._find(owner, upload_id)
        if len(upload.data) != upload.size:
            raise Refused("invalid_input", f"{len(upload.data)} of {upload.size} bytes have arrived.")
        if hashlib.sha256(upload.data).hexdigest() != upload.sha256.lower():
            raise Refused("invalid_input", "The bytes do not match the SHA-256 that was declared.")
        upload.finished = True

    def redeem(self, owner: str, upload_ids: Sequence[str]) -> tuple[list[Image], list[Charge]]:
        """Hand over all of the uploads, or none."""
        for upload_id in upload_ids:
            if not self._find(owner, upload_id).finished:
                raise Refused("unavailable", f"{upload_id} is not finished.")
        uploads = [self._take(upload_id) for upload_id in upload_ids]
        images = [Image(upload.media_type, bytes(upload.data)) for upload in uploads]
        return images, [upload.charge for upload in uploads]

    def discard(self, owner: str, upload_id: str) -> None:
        self._find(owner, upload_id)
        self._drop(upload_id)

    def drop_owned_by(self, owner: str) -> None:
        for upload_id, upload in list(self._open.items()):
            if upload.owner == owner:
                self._drop(upload_id)

    def drop_all(self) -> None:
        for upload_id in list(self._open):
            self._drop(upload_id)

    def _find(self, owner: str, upload_id: str) -> _Upload:
        """Another connection's upload looks like one that does not exist."""
        upload = self._open.get(upload_id)
        if upload is None or upload.owner != owner:
            raise Refused("unavailable", f"This connection has no upload {upload_id!r}.")
        return upload

    def _lease(self, upload_id: str) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self._limits.lease, self._drop, upload_id)

    def _drop(self, upload_id: str) -> None:
        self._take(upload_id).charge.release()

    def _take(self, upload_id: str) -> _Upload:
        upload = self._open.pop(upload_id)
        upload.expiry.cancel()
        return upload
