import re

import pytest

from tests import manual

NATIVE = [page for page in manual.PAGES if not manual.needs_tfx(page)]
WITH_EXAMPLES = [page for page in NATIVE if any(kind in ("python", "sh") for kind, _ in manual.blocks(page))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    manual.run(page, tmp_path, monkeypatch)


def test_every_link_leads_somewhere_and_every_page_is_listed():
    prose = {page: re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8")) for page in manual.PAGES}
    links = {page: re.findall(r"\]\((?!http)([^)#]+)", text) for page, text in prose.items()}
    assert [(page.name, it) for page, found in links.items() for it in found if not (page.parent / it).exists()] == []
    assert {f"docs/{page.name}" for page in manual.PAGES[1:]} <= set(links[manual.PAGES[0]])
