from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import cacheworth as cw
from cacheworth import report
from tests.builders import counts, trace

MARKUP = '<script>alert("$x$")</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def named(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def written_page(comparison, path):
    comparison.report(path)
    return Page(path.read_text(encoding="utf-8"))


def test_every_result_shows_its_verdict_and_a_table_in_a_notebook(result):
    page = Page(report.as_html(result))
    assert getattr(result, "verdict", "") in page.text
    assert page.named("table")


def test_a_notebook_gets_a_bounded_number_of_rows(tmp_path):
    lines = [counts(n, 1000, conversation=f"c{n}") for n in range(250)]
    page = Page(report.as_html(cw.ledger(trace(tmp_path, lines)), by="conversation"))
    assert len(page.named("tr")) < 250
    assert "more rows" in page.text


def test_the_report_holds_everything_and_refers_to_nothing(tmp_path):
    comparison = cw.compare("sample:timestamp-bug")
    page = written_page(comparison, tmp_path / "report.html")
    assert comparison.verdict in page.text
    assert "a timestamp in system[0]" in page.text
    assert all(str(assumption) in page.text for assumption in comparison.assumptions)
    assert "Rates:" in page.text and "checked 20" in page.text
    assert "You answer for a shop" not in page.text
    assert not [attributes for _, attributes in page.tags if "href" in attributes]
    assert not page.named("script") and "url(" not in page.text
    images = [attributes for _, attributes in page.tags if "src" in attributes]
    assert len(images) == 5
    for image in images:
        kind, _, data = image["src"].partition(",")
        assert kind == "data:image/svg+xml;base64" and image["alt"]
        assert ElementTree.fromstring(b64decode(data)).tag.endswith("svg")


def test_the_report_is_the_same_on_every_run(two_turns, tmp_path):
    paths = [tmp_path / "first.html", tmp_path / "second.html"]
    for path in paths:
        cw.compare(two_turns).report(path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


@pytest.mark.filterwarnings("error")
def test_names_stay_text(tmp_path):
    name, prices = f"{MARKUP}語", tmp_path / "prices.toml"
    prices.write_text(f"[[models.'{name}'.prices]]\ninput = 1\noutput = 1\n", encoding="utf-8")
    log = trace(tmp_path, [counts(0, 5000), counts(60, 6000)])
    comparison = cw.compare(log, ["none"], model=name, prices=prices)
    for page in (Page(report.as_html(comparison)), written_page(comparison, tmp_path / "r.html")):
        assert MARKUP in page.text
        assert not page.named("script")


def test_a_report_that_cannot_be_written_is_an_input_error(two_turns, tmp_path):
    with pytest.raises(cw.InputError, match="cannot be written"):
        cw.compare(two_turns).report(tmp_path / "absent" / "report.html")
