"""A way of building stores, and the arguments that it is given."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

from sessionstore_testkit.harness.failures import TargetError

POLL_INTERVAL = 0.02

_NEUTRAL = {"max_persisted_chain_length": 0, "reject_branching_sessions": False}
"""Options that most rules need switched off, even if the store's default is on."""
_REQUIRED = {
    **_NEUTRAL,
    **dict.fromkeys(["prefix", "session_id"], "sessionstore-kit"),
    "shard_size": 256 * 1024,
    "ttl": None,
}
"""Values for options that the store gives no default."""
_HARMLESS_NAME = r"\w*(?:prefix|suffix|_name|max_\w*tokens|(?:partition|sort|primary)_?key)\b"
_SECRET_NAME = rf"(?!{_HARMLESS_NAME})\w*(?:password|passwd|pwd|secret|token|key|credential)\w*"
_SECRETS_IN_TEXT = re.compile(
    rf"://[^:/@\s]*:(\S+)@|\b{_SECRET_NAME}=([^&;\s]+)|://([^:/@\s]{{20,}})@", re.IGNORECASE
)


def secrets_in(text: str) -> set[str]:
    """The passwords and keys in a URL or a connection string."""
    found = {secret for groups in _SECRETS_IN_TEXT.findall(text) for secret in groups if secret}
    return found | {unquote(secret) for secret in found}


def secrets_among(arguments: Mapping[str, object]) -> set[str]:
    """The whole of each argument whose name marks it as secret, and the secrets in any."""
    found: set[str] = set()
    for name, value in arguments.items():
        found |= secrets_in(str(value))
        if re.fullmatch(_SECRET_NAME, name, re.IGNORECASE):
            found.add(str(value))
    # A failure shows an exception's text with its white space collapsed.
    return {spelling for text in found for spelling in (text, " ".join(text.split())) if spelling}


def redact(text: str, secrets: set[str]) -> str:
    """Blank out the secrets, wherever they stand alone."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text


@dataclass
class Target:
    """A class, factory or context manager that gives stores."""

    spec: str
    """What the user typed, with no password."""
    name: str
    factory: Callable[..., Any]
    arguments: dict[str, Any] = field(default_factory=dict)
    """The user's own."""
    ran_against: str = ""
    secrets: set[str] = field(default_factory=set)

    @cached_property
    def _signature(self) -> Mapping[str, inspect.Parameter]:
        try:
            return inspect.signature(self.factory).parameters
        except ValueError:  # Some built-in types have none.
            return {}

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The keyword parameters that the factory names."""
        return {
            name: parameter
            for name, parameter in self._signature.items()
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        }

    def accepts(self, argument: str) -> bool:
        """Whether the factory names this argument, or takes any."""
        return argument in self.parameters or any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in self._signature.values()
        )

    def builder(self, options: Mapping[str, Any], defaults: Mapping[str, Any]) -> Callable[[], Any]:
        """The factory with its arguments: the kit's, then the user's, then the rule's options."""
        given: dict[str, Any] = {}
        fallbacks = {**_REQUIRED, **defaults}
        for name, parameter in self.parameters.items():
            required = parameter.default is parameter.empty
            if name == "poll_interval":
                given[name] = POLL_INTERVAL
            elif name in fallbacks and (required or (name in _NEUTRAL and parameter.default)):
                given[name] = fallbacks[name]
        given |= self.arguments
        given |= {name: value for name, value in options.items() if name in self.parameters}
        if "directory" in self.arguments:
            given["directory"] = self.arguments["directory"]
        for name, parameter in self.parameters.items():
            if parameter.default is parameter.empty and name not in given:
                raise TargetError(
                    f"cannot build {self.spec}: it needs the argument {name!r}; "
                    f"pass it with --sessionstore-arg {name}=VALUE"
                )
        return partial(self.factory, **given)

    def redact(self, text: str) -> str:
        """Blank out this target's passwords."""
        return redact(text, self.secrets | secrets_among(self.arguments))
