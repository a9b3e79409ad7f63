"""Filters that keep a store's text as text, in Markdown and in HTML."""

import re

from markupsafe import Markup, escape

_MARKDOWN_SYNTAX = re.compile(
    r"""
    [\\`*\[\]<>|&~#$@]
    | (?<![^\W_])_ | _(?![^\W_])   # An underscore inside a word means nothing.
    | ^[-+=] | (?<=\d)[.)](?=\s|$)  # List markers and heading underlines.
    | :(?=//) | (?<=www)\.          # Bare addresses, which would become links.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CODE_SPAN = re.compile(r"(?<!`)`([^`|\n]+)`(?!`)")


def visible(value: object) -> str:
    """Spell out control characters, direction overrides and lone surrogates, as Python does."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))


def html(value: object) -> Markup:
    """Text for an HTML page; markup that a macro or filter made stays markup."""
    return value if isinstance(value, Markup) else escape(visible(value))


def html_prose(text: str) -> Markup:
    """The same, with `quoted` names set as code."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(html(text))))


def markdown(value: object) -> str:
    """One line of Markdown, fit for a table cell, that shows exactly this text."""
    return _escaped(visible(value).strip())


def markdown_prose(text: str) -> str:
    """The same, with `quoted` names set as code."""
    parts = _CODE_SPAN.split(visible(text).strip())
    return "".join(f"`{part}`" if n % 2 else _escaped(part) for n, part in enumerate(parts))


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text).replace("\n", "<br>")


def fenced(text: str, language: str) -> str:
    """A Markdown code block whose fence is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text)}\n{fence}"
