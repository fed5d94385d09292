"""Server-sent events, whatever pieces the network cuts them into."""

import codecs
import re

# Not `str.splitlines`, which also splits at U+2028, a character that JSON leaves bare inside strings.
_LINE_END = re.compile(r"\r\n|\r|\n")


class EventParser:
    """Turns chunks of bytes into the data of events. An event that the stream ends inside is never given."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._partial_line = ""
        self._after_cr = False
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> list[str]:
        events = []
        for line in self._whole_lines(self._decoder.decode(chunk)):
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif not line:
                events.append("\n".join(self._data))
                self._data = []
        return [data for data in events if data]

    def _whole_lines(self, text: str) -> list[str]:
        if not text:
            return []
        # A CRLF that falls across two chunks is still one line end.
        fresh = text.removeprefix("\n") if self._after_cr else text
        self._after_cr = text.endswith("\r")
        *lines, self._partial_line = _LINE_END.split(self._partial_line + fresh)
        return lines
