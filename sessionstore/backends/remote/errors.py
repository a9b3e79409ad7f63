"""The errors that drivers have in common, and an SDK's own words made safe to show."""

import re
from urllib.parse import quote, unquote

from sessionstore.contract.errors import FailedPreconditionError, UnavailableError

_SECRET = re.compile(r"://[^:/]*:([^/]+)@|(?i:password|access_key)\s*=\s*(?:'([^']+)'|([^&\s]+))")


class MissingSchemaError(FailedPreconditionError):
    """A table or container has not been created."""


class ThrottledError(UnavailableError):
    """The service declined a request because it is busy."""


def missing(what: str) -> MissingSchemaError:
    """Say that `what` does not exist, and how to create it."""
    return MissingSchemaError(
        f"{what} does not exist: pass create_if_not_exists=True, or run `sessionstore init`"
    )


def other_shape(what: str, detail: str, option: str) -> FailedPreconditionError:
    """Say that something else made `what`, and which option chooses another."""
    return FailedPreconditionError(
        f"{what} has another shape than sessionstore's ({detail}): choose another {option}"
    )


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
