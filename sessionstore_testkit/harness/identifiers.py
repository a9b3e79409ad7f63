"""Tries families of awkward ids on any store, allowing the refusals that the contract allows."""

import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.corpus import TAG_LENGTH, is_plain
from sessionstore_testkit.harness.failures import StoreRaised, Violation, unless_refused
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.trace import Step


class Cause:
    """The usual causes of the faults in ids, which are the same in every protocol."""

    LENIENT = "Ids are lower-cased, trimmed or normalised, or compared under a lenient collation."
    BADLY_ESCAPED = (
        "Unsafe characters are replaced or dropped, or escaped without escaping the escape."
    )
    READ_AS_PATTERN = "The id is put into LIKE, a glob, a regular expression, or a query's text."
    CUT_TO_FIT = "Ids are cut to fit a column or a file name. Hash them instead, or refuse them."
    JOINED_INTO_PATH = "The id is joined into a file path as it is."
    UNKNOWN = "See the other rules that fail; if none does, the ids shown are the best guide."


def tagged(family: Iterable[str]) -> list[str]:
    """Make a family of the corpus fresh."""
    tag = "k" + secrets.token_hex(TAG_LENGTH // 2)
    number = str(10**14 + secrets.randbelow(10**14))
    return [template.replace("@@", tag).replace("##", number) for template in family]


def accepted(kit: Kit[Any], kind: str, identifier: str, write: Callable[[], object]) -> bool:
    """Write under an id. Refusing an unusual one is an advisory; refusing a plain one fails."""
    try:
        write()
    except StoreRaised:
        if is_plain(identifier):
            raise
        kit.advise(f"It refuses an unusual {kind}", identifier)
        return False
    return True


def check_distinct(
    kit: Kit[Any],
    kind: str,
    identifiers: Sequence[str],
    write: Callable[[str], object],
    read: Callable[[str], str | None],
) -> None:
    """Fail unless each id names a thing of its own.

    `write(id)` stores something under the id. `read(id)` gives the id under which what it finds
    was written, or None if it finds nothing.
    """
    kit.trace.restart()

    def look(identifier: str, want: str | None) -> None:
        first = len(kit.trace.steps)
        if want is None and not is_plain(identifier):
            got = unless_refused(lambda: read(identifier))
        else:
            got = read(identifier)
        if got == want:
            return
        if got is None:
            happened = f"What was saved under the {kind} {show(identifier)} cannot be found."
        elif got == identifier:
            happened = f"The {kind} {show(identifier)} was refused, yet something was stored."
        else:
            happened = f"The {kind} {show(identifier)} gives what was saved as {show(got)}."
        shown = {step for name in (identifier, got) for step in steps.get(name, [])}
        raise Violation(
            happened, [s for s in kit.trace.steps[:first] if s in shown] + kit.trace.steps[first:]
        )

    stored: dict[str, str | None] = {}
    steps: dict[str | None, list[Step]] = {}
    for identifier in identifiers:
        with kit.trace.aside():
            look(identifier, None)
        first = len(kit.trace.steps)
        ok = accepted(kit, kind, identifier, partial(write, identifier))
        stored[identifier] = identifier if ok else None
        steps[identifier] = kit.trace.steps[first:]
    for identifier, want in stored.items():
        with kit.trace.aside():
            look(identifier, want)


def check_nothing_escaped(kit: Kit[Any]) -> None:
    """Fail if the store has written in the sandbox, outside the directory that it was given."""
    inside = {kit.directory, *kit.directory.parents}
    for folder in kit.directory.parents:
        if not folder.is_relative_to(kit.sandbox):
            break
        for path in folder.iterdir():
            # A store may keep `directory + ".lock"` or the like; only an id's tag shows an escape.
            if path not in inside and re.search(rf"k[0-9a-f]{{{TAG_LENGTH - 1}}}", path.name):
                raise Violation(f"An id reached outside the store's directory, and made {path}.")
