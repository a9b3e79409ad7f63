"""The file of known failures: a rule on each line, and then the reason why it fails."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pytest

_LINE = re.compile(
    r"(?:sessionstore::)?(?P<rule>\w+::\w+)(?:\[(?P<store>[^\]]+)\])?[\s:#=-]*(?P<reason>.*)"
)


@dataclass(frozen=True)
class KnownFailures:
    """Reasons by rule, for one store or for all."""

    reasons: dict[tuple[str, str | None], str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None, rules: Collection[str]) -> "KnownFailures":
        """Read the file, or raise `pytest.UsageError`. `rules` are the ids that exist."""
        known = cls()
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines() if path else []
        except (OSError, UnicodeError) as error:
            raise pytest.UsageError(f"cannot read the known failures: {error}") from None
        for number, line in enumerate(map(str.strip, lines), 1):
            if not line or line.startswith("#"):
                continue
            found = _LINE.fullmatch(line)
            if not found or not found["reason"]:
                raise pytest.UsageError(
                    f"{path}:{number}: write a rule and then a reason, as in "
                    "'races::test_lost_update  only ever used from one thread'"
                )
            if found["rule"] not in rules:
                raise pytest.UsageError(
                    f"{path}:{number}: there is no rule {found['rule']}; --collect-only lists them"
                )
            known.reasons[found["rule"], found["store"]] = found["reason"]
        return known

    def reason(self, rule: str, store: str) -> str | None:
        """Why this store is known to fail this rule, if it is."""
        return self.reasons.get((rule, store)) or self.reasons.get((rule, None))

    def marks(self, rule: str, store: str) -> list[pytest.MarkDecorator]:
        """A strict xfail if the failure is known."""
        reason = self.reason(rule, store)
        return [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
