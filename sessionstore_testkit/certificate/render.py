"""Writes a certificate in the format that a file's suffix names."""

import json
from collections.abc import Callable
from pathlib import Path

from sessionstore_testkit.certificate.model import Certificate


def to_json(certificate: Certificate) -> str:
    """The certificate for programs, with the derived verdicts spelled out."""
    data = certificate.model_dump()
    data.update(created_at=certificate.created_at.isoformat(), partial=certificate.partial)
    for entry, store in zip(data["stores"], certificate.stores, strict=True):
        entry.update(verdict=certificate.verdict(store), groups=store.groups())
    return json.dumps(data, indent=2) + "\n"


_RENDERERS: dict[str, Callable[[Certificate], str]] = {".json": to_json}
SUFFIXES = tuple(_RENDERERS)


def write(certificate: Certificate, path: str | Path) -> None:
    """Write the certificate to `path`, making its folder if need be."""
    path = Path(path)
    render = _RENDERERS.get(path.suffix.lower())
    if render is None:
        raise ValueError(f"{path}: a certificate's name must end in one of {', '.join(SUFFIXES)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(render(certificate), encoding="utf-8")
