"""Text that is meant for a terminal. A result's members keep the exact names."""

from __future__ import annotations

import re

_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def printable(text: str) -> str:
    """With control and bidirectional characters escaped as the command does. Lines stay."""
    return _UNSAFE.sub(_escape, text)


def printable_line(text: str) -> str:
    """The same for a name, where line ends and tabs are escaped too."""
    return re.sub("[\n\t]", _escape, printable(text))
