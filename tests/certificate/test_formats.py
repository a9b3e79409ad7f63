import json
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessionstore_testkit.certificate import SUFFIXES, Certificate, Event, Failure, write
from sessionstore_testkit.certificate.render import to_markdown
from tests.certificate.samples import rule, run, saying, store


class Page(HTMLParser):
    """What a reader gets from a page; Markdown is rendered first."""

    def __init__(self, source, suffix):
        super().__init__()
        self.tags, self.text, self.rows, self.in_cell = [], "", [], False
        self.feed(
            MarkdownIt().enable(["table", "strikethrough"]).render(source)
            if suffix == ".md"
            else source
        )

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data

    def shape(self, but=None):
        return [(tag, list(attrs)) for tag, attrs in self.tags if tag not in ("br", but)]


@pytest.fixture(params=[".md", ".html"])
def show(request, tmp_path):
    def show(certificate):
        path = tmp_path / f"certificate{request.param}"
        write(certificate, path)
        return Page(path.read_text(encoding="utf-8"), request.param)

    return show


def test_names_the_run_and_its_findings(show):
    failure = Failure(
        happened="B lost", calls=["save(1)"], usual_cause="no lock", rerun="pytest -x"
    )
    result = store(
        rule("failed", failure=failure), rule("known failure", "big", reason="1 MB rows")
    )
    result.advisories.append("refuses NUL")
    text = show(run(result)).text
    for expected in ("MyStore", "1.2.3", "quick", "4711", "No write is lost.", "B lost", "save(1)"):
        assert expected in text
    for expected in ("no lock", "pytest -x", "1 MB rows", "refuses NUL"):
        assert expected in text


def test_stores_with_different_rules_stand_side_by_side(show):
    first = store(rule("passed", "both"), name="First")
    second = store(rule("not offered", "own", "watch"), rule("failed", "both"), name="Second")
    rows = show(run(first, second)).rows
    assert rows[0][1:] == ["First", "Second"]
    assert ["races", "passed", "failed"] in rows
    assert ["watch", "–", "not offered"] in rows
    assert [row[-2:] for row in rows if row[0].startswith("both")] == [["passed", "failed"]]


def test_a_race_has_one_lane_an_actor(show):
    steps = [("A", "reads"), ("a", "writes"), ("A", "overwrites")]
    failure = Failure(happened="lost", timeline=[Event(actor=a, text=t) for a, t in steps])
    rows = show(run(store(rule("failed", failure=failure)))).rows
    start = rows.index(["Step", "A", "a"])
    assert rows[start + 1 : start + 4] == [
        ["1", "reads", ""],
        ["2", "", "writes"],
        ["3", "overwrites", ""],
    ]


@pytest.mark.parametrize(
    "certificate",
    [
        run(store(rule("passed")), partial_reason="interrupted"),
        run(store(rule("passed"), rule("not run", "other"))),
    ],
)
def test_a_partial_run_is_never_shown_as_certified(show, certificate):
    text = show(certificate).text
    assert "Partial run:" in text
    assert "certified" not in text.rpartition("Session store certificate")[2].lower()


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '"><img src=x onerror=alert(1)>',
        "</title></pre></td>&amp;",
        r"a|b \| c\\",
        "**bold** _it_ __x__ ~~no~~ ![a](b) [c](d) <https://example.com>",
        "```",
        "# heading #",
        "- item",
        "1. item",
        "---",
        "{{ 7 * 7 }}",
    ],
)
def test_markup_stays_text(show, text):
    page, plain = show(saying(text)), show(saying("PLAIN"))
    assert page.shape() == plain.shape()
    assert page.text == plain.text.replace("PLAIN", text)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text("\\`*_[]()<>|&~#!-+=.:1a \n\r\t", max_size=12).filter(str.strip))
def test_no_text_changes_the_markdowns_structure(text):
    page, plain = (Page(to_markdown(saying(t)), ".md") for t in (text, "PLAIN"))
    assert page.shape(but="code") == plain.shape(but="code")


def test_a_rules_quoted_names_are_set_as_code(show):
    result = rule("passed").model_copy(update={"sentence": "Keys such as `<a_*>` stay *."})
    page = show(run(store(result)))
    assert "Keys such as <a_*> stay *." in page.text


def test_invisible_characters_are_spelled_out(show):
    page, plain = show(saying("é\0\x1b\r\u2028\u202e\ud800日")), show(saying("PLAIN"))
    assert page.text == plain.text.replace("PLAIN", r"é\x00\x1b\r\u2028\u202e\ud800日")


def test_the_page_needs_nothing_outside_itself(tmp_path):
    write(saying("x"), tmp_path / "c.html")
    source = (tmp_path / "c.html").read_text(encoding="utf-8")
    tags = Page(source, ".html").tags
    links = {attrs["href"] for _, attrs in tags if "href" in attrs}
    assert links
    assert links <= {"#" + attrs["id"] for _, attrs in tags if "id" in attrs}
    assert not any(word in source for word in ("<script", "src=", "url(", "@import"))


def test_json_keeps_everything_and_adds_the_verdict(tmp_path):
    certificate = saying("\0\ud800 é")
    write(certificate, tmp_path / "new" / "c.JSON")
    data = json.loads((tmp_path / "new" / "c.JSON").read_bytes())
    assert Certificate.model_validate(data) == certificate
    assert (data["partial"], data["stores"][0]["verdict"]) == (True, "failed")


def test_an_unknown_suffix_is_refused_with_the_choices(tmp_path):
    with pytest.raises(ValueError, match=", ".join(SUFFIXES)):
        write(run(), tmp_path / "c.pdf")
    assert not list(tmp_path.iterdir())
