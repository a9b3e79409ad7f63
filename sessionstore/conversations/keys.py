"""Isolation keys: where they come from, and how they scope ids."""

import json
import uuid
from base64 import b32encode
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from hashlib import sha256
from typing import Any, TypeAlias, TypeVar, cast

from sessionstore.contract.errors import FailedPreconditionError, InvalidArgumentError
from sessionstore.contract.models import Context, SessionSnapshot, SessionState, SnapshotInfo
from sessionstore.contract.values import check_id, utf8

M = TypeVar("M", bound=SnapshotInfo | SessionState[Any])

KeyProvider: TypeAlias = Callable[[Context], str | None] | ContextVar[str] | ContextVar[str | None]
"""Says who is calling: a function of the call's `context`, or a context variable."""


def key_from_claims(*names: str, source: str = "claims") -> Callable[[Context], str | None]:
    """Make a provider that reads verified claims, `sub` by default, from `context[source]`.

    With several names, such as a tenant's and a user's, a caller needs them all.
    """
    names = names or ("sub",)

    def provide(context: Context) -> str | None:
        claims = context.get(source)
        if not isinstance(claims, Mapping):
            return None
        values = [claims.get(name) for name in names]
        if all(
            type(value) is int or (isinstance(value, str) and value.strip()) for value in values
        ):
            return json.dumps([str(value) for value in values])
        return None

    return provide


class Scope:
    """Translates between one caller's ids and the stored ones. It does not keep the key.

    A stored id is a tag and then the caller's id. Every tag has the same length, so no id can
    spell another caller's, and one case, so a store that folds case cannot merge two.
    """

    def __init__(self, provider: KeyProvider, context: Context | None) -> None:
        try:
            key = provider.get() if isinstance(provider, ContextVar) else provider(context or {})
        except LookupError:
            key = None
        if not isinstance(key, str) or not key.strip():
            raise FailedPreconditionError(
                "no isolation key: the key provider must give a non-blank string for every call"
            )
        digest = sha256(b"sessionstore isolation\0" + utf8(key)).digest()
        self.tag = b32encode(digest[:15]).decode().lower() + "_"

    def stored_id(self, id_: str | None) -> str | None:
        """Give the stored form of a caller's id."""
        return None if id_ is None else self.tag + check_id(id_, "an id")

    def own_id(self, id_: str) -> str:
        """Give the caller's form of a stored id, which must be theirs."""
        if not id_.startswith(self.tag):
            raise FailedPreconditionError("the wrapped store gave an id from outside this scope")
        return id_[len(self.tag) :]

    def stored(self, model: M | None) -> M | None:
        """Copy a caller's snapshot or state, with stored ids."""
        return _translate(model, self.stored_id)

    def own(self, model: M | None) -> M | None:
        """Copy a stored snapshot or state, with the caller's ids."""
        return _translate(model, self.own_id)

    def mint(self) -> str:
        """Give a new stored id. One that the wrapped store minted would belong to nobody."""
        return self.tag + uuid.uuid4().hex

    def scrub(self, error: Exception) -> Exception:
        """Make an error's message name the caller's ids."""

        def clean(value: object) -> object:
            return value.replace(self.tag, "") if isinstance(value, str) else value

        error.args = tuple(map(clean, error.args))
        vars(error).update({name: clean(value) for name, value in vars(error).items()})
        return error


def _translate(model: M | None, convert: Callable[[str], str | None]) -> M | None:
    if model is None:
        return None
    if not isinstance(model, SnapshotInfo | SessionState):
        raise InvalidArgumentError(f"expected a snapshot or a state, not {type(model).__name__}")
    names = ("session_id", "snapshot_id", "parent_id")
    update: dict[str, Any] = {
        name: convert(id_)
        for name in (names if isinstance(model, SnapshotInfo) else names[:1])
        if (id_ := getattr(model, name))
    }
    if isinstance(model, SessionSnapshot) and model.state is not None:
        update["state"] = _translate(model.state, convert)
    return cast(M, model.model_copy(update=update))
