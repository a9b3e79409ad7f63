"""Reads a target's spelling: `module:name`, a reference store's name, or a URL."""

import difflib
import importlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sessionstore
from sessionstore_testkit import services
from sessionstore_testkit.harness.failures import TargetError, describe
from sessionstore_testkit.harness.target import Target, redact, secrets_among, secrets_in
from sessionstore_testkit.targets.imported import Imported
from sessionstore_testkit.targets.reference import EMBEDDED, Reference, require_extra

_AIO = re.compile(r"^([\w+-]+?)\+aio(?=$|://)")


@dataclass(frozen=True)
class Server:
    """Where a running service is."""

    url: str
    description: str


def resolve(
    specs: Sequence[str], arguments: Mapping[str, str], server: Callable[[str], Server]
) -> list[Target]:
    """Load the targets, give each the arguments that it takes, and name them apart."""
    targets = [_resolve(spec, arguments, server) for spec in specs]
    for name in arguments:
        if not any(name in target.arguments for target in targets):
            known = sorted({known for target in targets for known in target.parameters})
            raise TargetError(
                f"no target takes the argument {name!r}; give --sessionstore-arg one of: "
                f"{', '.join(known) or '(there are none)'}"
            )
    taken: set[str] = set()
    for target in targets:
        numbered = (f"{target.name}-{number}" for number in range(2, len(targets) + 1))
        target.name = next(name for name in (target.name, *numbered) if name not in taken)
        taken.add(target.name)
    return targets


def _resolve(spec: str, arguments: Mapping[str, str], server: Callable[[str], Server]) -> Target:
    plain, aio = _AIO.subn(r"\1", spec)
    secrets = secrets_in(spec) | secrets_among(arguments)
    shown = redact(spec, secrets)
    try:
        if plain in EMBEDDED:
            factory = Reference(getattr(sessionstore, EMBEDDED[plain]), None, bool(aio))
            target = Target(spec, spec, factory)
        elif plain in services.NAMES or "://" in plain:
            place = _place(plain, server)
            secrets |= secrets_in(place.url)
            factory = _reference_at(place, arguments, bool(aio))
            target = Target(shown, spec.partition("://")[0], factory, {}, place.description)
        else:
            target = _imported(spec)
    except TargetError as error:
        raise TargetError(redact(f"cannot load {shown}: {error}", secrets)) from None
    except (sessionstore.SessionStoreError, services.ServiceError) as error:
        message = " ".join(str(error).split())
        if isinstance(error, sessionstore.UnavailableError):
            message += "; check that the server is up and that the URL is right"
        raise TargetError(redact(f"cannot open {shown}: {message}", secrets)) from None
    target.secrets = secrets
    target.arguments = _arguments_for(target, arguments)
    return target


def _place(name_or_url: str, server: Callable[[str], Server]) -> Server:
    if "://" in name_or_url:
        return Server(name_or_url, "")
    require_extra(name_or_url)  # First, as a server may take minutes to install and start.
    return server(name_or_url)


def _reference_at(place: Server, arguments: Mapping[str, str], aio: bool) -> Reference:
    """Learn which class serves the URL, and have it make its tables if they are missing."""
    with sessionstore.open_store(place.url) as store:
        reference = Reference(type(store), place.url, aio)
    options = _arguments_for(Target("", "", reference), arguments)
    with reference(**{"create_if_not_exists": True, **options}):
        return reference


def _imported(spec: str) -> Target:
    module_name, colon, attribute = spec.partition(":")
    if not (colon and attribute and re.fullmatch(r"\w[\w.]*", module_name)):
        names = [*EMBEDDED, *services.NAMES]
        raise TargetError(
            f"{_suggestion(spec, names)}write a target as module:Class, as a URL, "
            f"or as one of {', '.join(names)}"
        )
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise TargetError(
            f"{describe(error)}; check the spelling, install it, or run pytest from its directory"
        ) from None
    except (Exception, SystemExit) as error:
        raise TargetError(f"importing it raised {describe(error)}; mend the module") from None
    try:
        factory = Imported(spec)
    except (AttributeError, ValueError):
        public = [name for name in dir(module) if not name.startswith("_")]
        raise TargetError(
            f"{module_name} has no {attribute!r}; {_suggestion(attribute, public)}"
            "name a class or factory in that module"
        ) from None
    return Target(spec, attribute, factory)


def _suggestion(word: str, choices: Sequence[str]) -> str:
    return "".join(
        f"did you mean {c!r}? If not, " for c in difflib.get_close_matches(word, choices, 1)
    )


def _arguments_for(target: Target, arguments: Mapping[str, str]) -> dict[str, Any]:
    """A value is read as JSON if it is JSON, unless its parameter is declared as text."""
    parsed: dict[str, Any] = {key: text for key, text in arguments.items() if target.accepts(key)}
    for key, text in parsed.items():
        parameter = target.parameters.get(key)
        declared = parameter and (
            isinstance(parameter.default, str)
            or re.match(r"(<class '|typing.Optional\[)?str\b", str(parameter.annotation))
        )
        if not declared:
            with suppress(ValueError):
                parsed[key] = json.loads(text.lower() if text in ("True", "False") else text)
    return parsed
