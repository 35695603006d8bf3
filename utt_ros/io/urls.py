"""Recognize stream URLs, and redact their credentials from messages."""

import re
from collections.abc import Iterable
from pathlib import Path

_URL_PATTERN = re.compile(r"([a-z][a-z0-9+]*)://(.*)", re.IGNORECASE | re.DOTALL)
# Credentials, if any, then the host. A `?`, `=` or `&` before the last `@` could put that `@` in a query.
_HOST_PATTERN = re.compile(r"(?:[^?=&]*@)?([\w.-]+|\[[\w:.%]+\])(:\d+)?(?:[/?][^@]*)?")


def is_url(source: str) -> bool:
    """Return whether `source` has the form `scheme://...`."""
    return bool(_URL_PATTERN.fullmatch(source))


def redact_url(url: str) -> str:
    """Return only the scheme, host and port: cameras accept passwords in the user info, path or query."""
    scheme, _, remainder = url.partition("://")
    host_match = _HOST_PATTERN.fullmatch(remainder)
    return f"{scheme}://{host_match[1]}{host_match[2] or ''}" if host_match else f"{scheme}://..."


def redact_arguments(text: str, arguments: Iterable[str]) -> str:
    """Redact, wherever it occurs in `text`, each URL among the command-line `arguments`."""
    for url in (match[0] for argument in arguments if (match := _URL_PATTERN.search(argument))):
        for url_variant in (url, repr(url)[1:-1], str(Path(url))):
            text = text.replace(url_variant, redact_url(url))
    return text
