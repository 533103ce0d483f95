"""What the manual points at is there."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.support.manual import PAGES, ROOT, read


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(read(page))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    addresses = (token.attrGet("href") or token.attrGet("src") for token in inline)
    return [address for address in addresses if address and "://" not in address]


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    titles = (text.content for tag, text in zip(found, found[1:]) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = (ROOT / page).parent / path if path else ROOT / page
    needs_heading = anchor and target.suffix == ".md"
    return target.exists() and (not needs_heading or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_links_to_each_page():
    assert set(PAGES) - set(links("README.md")) == {"README.md"}


def test_each_path_of_this_repository_that_a_page_names_exists():
    path = r"`((?:conformance|suites|tests|requirements|\.ci|\.github)/[\w./-]*)`"
    named = {name for page in PAGES for name in re.findall(path, read(page))}
    assert "conformance/results/schema.json" in named
    assert [name for name in named if not (ROOT / name).exists()] == []
