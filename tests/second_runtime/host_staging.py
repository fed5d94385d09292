"""The second host's uploads. The gauge is a sum over what is held, so there is no counter to drift."""

import asyncio
import hashlib
import itertools
from dataclasses import dataclass, field

LEASE = 45.0


class Declined(Exception):
    def __init__(self, kind, why):
        super().__init__(why)
        self.kind = kind


@dataclass(eq=False)
class Upload:
    media_type: str
    size: int
    sha256: str
    data: bytearray = field(default_factory=bytearray)
    finished: bool = False
    lease: asyncio.TimerHandle | None = None


class Staging:
    def __init__(self, quota):
        self.quota = quota
        self.held = set()
        self.staged = {}
        self.numbers = itertools.count(1)

    @property
    def in_use(self):
        return sum(upload.size for upload in self.held)

    def begin(self, owner, media_type, size, sha256):
        if size <= 0:
            raise Declined("invalid_input", "an image has at least one byte")
        if self.in_use + size > self.quota:
            raise Declined("over_quota", f"no room for {size} bytes")
        name = f"upload-{next(self.numbers)}"
        upload = self.staged[owner, name] = Upload(media_type, size, sha256)
        self.held.add(upload)
        self._touch(owner, name)
        return name

    def append(self, owner, name, offset, chunk):
        upload = self._touch(owner, name)
        end = offset + len(chunk)
        if offset >= 0 and upload.data[offset:end] == chunk:
            return  # The client sent it again, for want of an answer.
        if offset != len(upload.data) or end > upload.size:
            self.discard(owner, name)
            raise Declined("invalid_input", "the chunk does not fit")
        upload.data += chunk

    def finish(self, owner, name):
        upload = self._touch(owner, name)
        if len(upload.data) != upload.size or hashlib.sha256(upload.data).hexdigest() != upload.sha256:
            self.discard(owner, name)
            raise Declined("invalid_input", "the image is not the one declared")
        upload.finished = True

    def discard(self, owner, name):
        self.release([self._take(owner, name)])

    def drop(self, connection=None):
        """Discard what one connection has staged, or what all have."""
        for owner, name in list(self.staged):
            if connection in (None, owner):
                self.discard(owner, name)

    def redeem(self, owner, names):
        if len(set(names)) != len(names):
            raise Declined("invalid_input", "an upload is named twice")
        if not all(self._find(owner, name).finished for name in names):
            raise Declined("unavailable", "an upload is not finished")
        return [self._take(owner, name) for name in names]

    def release(self, uploads):
        self.held.difference_update(uploads)

    def _find(self, owner, name):
        if (owner, name) not in self.staged:
            raise Declined("unavailable", f"this connection has no {name}")
        return self.staged[owner, name]

    def _take(self, owner, name):
        self._find(owner, name).lease.cancel()
        return self.staged.pop((owner, name))

    def _touch(self, owner, name):
        upload = self._find(owner, name)
        if upload.lease:
            upload.lease.cancel()
        upload.lease = asyncio.get_running_loop().call_later(LEASE, self.discard, owner, name)
        return upload
