"""An SDK's own words, made safe to show."""

import re
from urllib.parse import quote, unquote

_SECRET = re.compile(r"://[^:/]*:([^/]+)@|(?i:password|access_key)\s*=\s*(?:'([^']+)'|([^&\s]+))")


class Redactor:
    """Knows the secrets in a store's URL, in each spelling that an SDK might repeat."""

    def __init__(self, target: object) -> None:
        matches = _SECRET.findall(target) if isinstance(target, str) else []
        written = {part for match in matches for part in match if part}
        plain = set(map(unquote, written))
        self._secrets = sorted(written | plain | set(map(quote, plain)), key=len, reverse=True)

    def describe(self, error: Exception) -> str:
        """Give an error's message on one line, without the secrets."""
        text = str(error)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split()) or type(error).__name__
