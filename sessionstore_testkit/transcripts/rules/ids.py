"""Ids are opaque. A store may refuse one outside `[A-Za-z0-9_-]{1,128}`, which is an advisory."""

from collections.abc import Iterable, Sequence

from sessionstore_testkit.harness import corpus
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.identifiers import (
    Cause,
    check_distinct,
    check_nothing_escaped,
    tagged,
)
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.transcripts.client import Bench, entry


def _check(kit: Bench, identifiers: Sequence[str]) -> None:
    owners = {f"m{kit.tick('message')}": name for name in filter(kit.store.is_own_id, identifiers)}
    marks = {name: mark for mark, name in owners.items()}

    def write(name: str) -> None:
        kit.store.write(name, [entry(marks[name])])

    def read(name: str) -> str | None:
        found = [owners.get(message["content"], "another id") for message in kit.store.read(name)]
        return min(found, key=lambda owner: owner == name, default=None)

    check_distinct(kit, "conversation id", list(marks), write, read)


def _check_families(kit: Bench, families: Iterable[Sequence[str]]) -> None:
    for family in families:
        _check(kit, tagged(family))


@rule(cause=Cause.LENIENT)
def test_look_alikes(kit: Bench) -> None:
    """Ids that differ only in case, accents, normal form or spaces name different conversations."""
    _check_families(kit, corpus.LOOK_ALIKE_IDS)


@rule(cause=Cause.BADLY_ESCAPED)
def test_separators(kit: Bench) -> None:
    """Ids that differ only in a separator, its escape or a suffix name different conversations."""
    suffixes = ["@@a", "@@a:messages", "@@a:counter", "@@a:meta", "@@a:events", "@@a.jsonl"]
    _check_families(kit, [*corpus.SEPARATED_IDS, suffixes])


@rule(cause=Cause.READ_AS_PATTERN)
def test_wildcards_and_quotes(kit: Bench) -> None:
    """Wildcards and quotes in a conversation's id are ordinary characters."""
    _check_families(kit, corpus.PATTERN_IDS)


@rule(cause=Cause.CUT_TO_FIT)
def test_long_with_a_common_start(kit: Bench) -> None:
    """Long ids that differ only at one end name different conversations."""
    _check_families(kit, corpus.LONG_IDS)


@rule(cause=Cause.JOINED_INTO_PATH)
def test_none_reaches_outside(kit: Bench) -> None:
    """No id, such as `../x` or an absolute path, writes outside the store."""
    for template in ("../@@", "../../@@", "../../../@@", f"{kit.sandbox}/@@"):
        _check_families(kit, [[template]])
        check_nothing_escaped(kit)
    _check_families(kit, corpus.CLIMBING_IDS)
    if kit.offers("private"):
        _check(kit, corpus.RESERVED_IDS)


@rule(cause=Cause.UNKNOWN)
def test_generated_names(kit: Bench) -> None:
    """Any two different strings name different conversations."""
    explore(kit, corpus.ID_ENDINGS, lambda ends: _check(kit, tagged("@@" + end for end in ends)))
