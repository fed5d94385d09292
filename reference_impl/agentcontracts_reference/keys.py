"""A key that expires."""

from collections.abc import Awaitable, Callable


class Keyring:
    """Holds the key in use. `fetch` gets the current one, as an exchange of a refresh token does."""

    def __init__(self, key: str, fetch: Callable[[], Awaitable[str]]) -> None:
        self.key, self._fetch = key, fetch

    async def renew(self, refused: str) -> bool:
        """Whether there is another key than this one to try. Another turn may have fetched it already."""
        if self.key == refused:
            self.key = await self._fetch()
        return self.key != refused
