"""A session's snapshots by birth: the newest in the root, the older ones in pages."""

from collections.abc import Mapping
from typing import Any

from sessionstore.engine import tree
from sessionstore.engine.objects import Objects, Ref
from sessionstore.engine.records import Entry, Root

_PAGE = 16
_KEPT = 2  # These stay in the root when a page is cut, since they are the likeliest to change.


class Index:
    """The index under one root, and the changes to it."""

    def __init__(self, objects: Objects, root: Root) -> None:
        self._objects = objects
        self.recent = root.recent
        self.pages = root.pages
        self._paged: dict[str, Any] | None = None

    def _older(self) -> dict[str, Any]:
        if self._paged is None:
            pages = self._objects.load(tree.leaves(self._objects, self.pages))
            self._paged = {row[0]: row for page in pages for row in page}
        return self._paged

    def all(self) -> list[Entry]:
        """Every entry, oldest first."""
        return [*map(Entry._make, self._older().values() if self.pages else ()), *self.recent]

    def find_recent(self, snapshot_id: str) -> Entry | None:
        """Give an entry by id, if it is in the root."""
        for entry in self.recent[::-1]:
            if entry.id == snapshot_id:
                return entry
        return None

    def find(self, snapshot_id: str) -> Entry | None:
        """Give an entry by id. One that is not recent costs a read of all the pages."""
        row = self.find_recent(snapshot_id) or self._older().get(snapshot_id)
        return row and Entry._make(row)

    def born_at(self, version: int) -> Entry | None:
        """Give the entry that a root version created, reading at most one page."""
        rows = self.recent
        if not rows or version < rows[0].born:
            refs = tree.leaves(self._objects, self.pages, [(version, version + 1)])
            rows = self._objects.load(refs)[0] if refs else ()
        for row in reversed(rows):
            if row[4] == version:
                return Entry._make(row)
        return None

    def add(self, entry: Entry) -> None:
        self.recent = (*self.recent, entry)

    def change(self, changes: Mapping[int, Entry | None]) -> None:
        """Replace or remove entries, by birth."""
        oldest_recent = self.recent[0].born if self.recent else None
        self.recent = tuple(filter(None, (changes.get(e.born, e) for e in self.recent)))
        paged = [(b, b + 1) for b in changes if oldest_recent is None or b < oldest_recent]
        if not paged:
            return
        refs = tree.leaves(self._objects, self.pages, paged)
        edits: dict[Ref, Ref | None] = {}
        for ref, page in zip(refs, self._objects.load(refs), strict=True):
            rows = tuple(filter(None, (changes.get(row[4], row) for row in page)))
            edits[ref] = self._objects.add(rows, ref[0], ref[1]) if rows else None
        self.pages = tree.edit(self._objects, self.pages, edits)
        self._paged = None

    def spill(self) -> None:
        """Move older entries from the root into a page, once there are enough."""
        if len(self.recent) >= _PAGE + _KEPT:
            rows, self.recent = self.recent[:-_KEPT], self.recent[-_KEPT:]
            page = self._objects.add(rows, rows[0].born, rows[-1].born + 1)
            self.pages = tree.grow(self._objects, self.pages, page)
            self._paged = None
