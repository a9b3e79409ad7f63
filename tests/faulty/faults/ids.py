"""Ids that collide or escape."""

import posixpath
import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote
from uuid import UUID

from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Files, Minimal


@caught_by("ids")
class FoldsCase(Minimal):
    """Ids are compared without case."""

    def name(self, text):
        return text and text.lower()


@caught_by("ids")
class FoldsSessionCase(Minimal):
    """Only session ids are compared without case."""

    def session_key(self, tenant, session_id):
        return super().session_key(tenant, session_id.lower())


@caught_by("ids")
class FoldsAccents(Minimal):
    """Ids are compared without accents."""

    def name(self, text):
        letters = unicodedata.normalize("NFD", text)
        return "".join(letter for letter in letters if not unicodedata.combining(letter))


@caught_by("ids")
class NormalisesIds(Minimal):
    """Composed and decomposed forms name the same thing."""

    def name(self, text):
        return unicodedata.normalize("NFC", text)


@caught_by("ids")
class PadsWithSpaces(Minimal):
    """Trailing spaces are ignored, in snapshot ids only."""

    def snapshot_key(self, tenant, snapshot_id):
        return super().snapshot_key(tenant, snapshot_id.rstrip(" "))


@caught_by("ids")
class SanitisesSeparators(Minimal):
    """Slashes and colons become underscores."""

    def name(self, text):
        return re.sub(r"[/\\:]", "_", text)


@caught_by("ids")
class DecodesPercentEscapes(Minimal):
    """Ids go into a URL unescaped, so a%2Fb and a/b meet."""

    def name(self, text):
        return unquote(text)


@caught_by("ids")
class ResolvesDotSegments(Minimal):
    """Ids are treated as paths, so a/../b and b meet."""

    def name(self, text):
        return posixpath.normpath(text)


@caught_by("ids")
class TruncatesAt255(Minimal):
    """The key column silently keeps 255 characters."""

    def name(self, text):
        return text[:255]


@caught_by("ids")
class TruncatesAt1500(Minimal):
    """The key keeps 1,500 characters."""

    def name(self, text):
        return text[:1500]


@caught_by("ids")
class RefusesPlainLongIds(Minimal):
    """An id of more than 100 characters is refused, though 128 must work."""

    def name(self, text):
        if len(text) > 100:
            raise ValueError("the id is too long")
        return text


@caught_by("ids")
class NumericAffinity(Minimal):
    """The key column is numeric where it can be, so 007 and 7 meet."""

    def name(self, text):
        return str(int(text)) if re.fullmatch("[0-9]{1,200}", text) else text


@caught_by("ids")
class QuoteBreaksTheQuery(Minimal):
    """Ids are pasted into SQL, and the query's error is taken for "not found"."""

    def read_latest(self, tenant, session_id):
        return None if "'" in session_id else super().read_latest(tenant, session_id)


@caught_by("ids")
class SessionLookupIsAPattern(Minimal):
    """A session that is absent is looked up again with LIKE."""

    def read_latest(self, tenant, session_id):
        like = re.escape(session_id).replace("%", ".*").replace("_", ".")
        names = (key[2] for key in self.table.rows if key[0] == "session")
        match = next((name for name in names if re.fullmatch(like, name)), session_id)
        return super().read_latest(tenant, session_id) or super().read_latest(tenant, match)


@caught_by("ids", "basics")
class OneNamespace(Minimal):
    """A session and a snapshot with the same id share a row."""

    def session_key(self, tenant, session_id):
        return self.snapshot_key(tenant, session_id)


@caught_by("ids")
class WritesOutsideItsDirectory(Files):
    """A marker file is named after the id, so ../x lands beside the store's directory."""

    def write(self, tenant, new):
        super().write(tenant, new)
        if re.fullmatch(r"\.\./[\w.-]{1,200}", new.snapshot_id, re.ASCII):  # One level only.
            Path(self.table.directory, f"{new.snapshot_id}.json").touch()


@caught_by("ids")
class KeepsBothEnds(Minimal):
    """A long id is shortened in the middle."""

    def name(self, text):
        return text if len(text) < 200 else f"{text[:100]}~{len(text)}~{text[-100:]}"


@caught_by("ids")
class UuidsAreParsed(Minimal):
    """An id that reads as a UUID goes into a native column, which has one spelling for it."""

    def name(self, text):
        try:
            return str(UUID(text))
        except ValueError:
            return text


@caught_by("ids")
class ShardsAreKeyedLikeIds(Minimal):
    """The second shard of `a` has the key of the first shard of `a-1`."""

    def shard_key(self, tenant, snapshot_id, index):
        return ("shard", f"{snapshot_id}-{index}" if index else snapshot_id)
