"""Writes a certificate in the format that a file's suffix names."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path

import jinja2

from sessionstore_testkit.certificate import text
from sessionstore_testkit.certificate.model import Certificate, Outcome, RuleResult


@dataclass
class _Row:
    """One rule across all the stores; None where a store has no such rule."""

    name: str
    sentence: str
    results: list[RuleResult | None]


def _side_by_side(certificate: Certificate) -> dict[str, list[_Row]]:
    """Each group's rules. A bridged store may have other rules than its neighbours."""
    groups: dict[str, dict[str, _Row]] = {}
    for column, store in enumerate(certificate.stores):
        for rule in store.rules:
            empty = _Row(rule.name, rule.sentence, [None] * len(certificate.stores))
            groups.setdefault(rule.group, {}).setdefault(rule.name, empty).results[column] = rule
    return {group: list(rows.values()) for group, rows in groups.items()}


def _fill(template: str, certificate: Certificate, *, is_html: bool) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=is_html,
        finalize=text.html if is_html else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        md=text.markdown,
        md_prose=text.markdown_prose,
        fenced=text.fenced,
        html_prose=text.html_prose,
    )
    return environment.get_template(template).render(
        run=certificate,
        groups=_side_by_side(certificate),
        date=f"{certificate.created_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        Outcome=Outcome,
    )


def to_markdown(certificate: Certificate) -> str:
    """The certificate for a README or a pull request."""
    return _fill("certificate.md.jinja", certificate, is_html=False)


def to_html(certificate: Certificate) -> str:
    """The certificate as one page that needs no script and no network."""
    return _fill("certificate.html.jinja", certificate, is_html=True)


def to_json(certificate: Certificate) -> str:
    """The certificate for programs, with the derived verdicts spelled out."""
    data = certificate.model_dump()
    data.update(created_at=certificate.created_at.isoformat(), partial=certificate.partial)
    for entry, store in zip(data["stores"], certificate.stores, strict=True):
        entry.update(verdict=certificate.verdict(store), groups=store.groups())
    return json.dumps(data, indent=2) + "\n"


_RENDERERS: dict[str, Callable[[Certificate], str]] = {
    ".json": to_json,
    ".md": to_markdown,
    ".html": to_html,
}
SUFFIXES = tuple(_RENDERERS)


def write(certificate: Certificate, path: str | Path) -> None:
    """Write the certificate to `path`, making its folder if need be."""
    path = Path(path)
    render = _RENDERERS.get(path.suffix.lower())
    if render is None:
        raise ValueError(f"{path}: a certificate's name must end in one of {', '.join(SUFFIXES)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(render(certificate), encoding="utf-8")
