import re

from dev.figures import FIGURES
from dev.remeasure import BLOCK, PAGES, shipped_weights, stale_figures, write_figure


def test_every_figure_can_be_remeasured_and_is_of_the_shipped_weights():
    assert {block["name"] for page in PAGES for block in BLOCK.finditer(page.read_text())} == FIGURES.keys()
    assert stale_figures(PAGES, shipped_weights()) == [], "Run `python -m dev.remeasure`."


def test_a_remeasured_figure_replaces_its_own_text_and_no_other(tmp_path):
    other = "<!-- figure b old -->\n2\n<!-- end -->"
    (page := tmp_path / "page.md").write_text(f"Before\n<!-- figure a old -->\n1\n<!-- end -->\nBetween\n{other}")
    assert stale_figures([page], "new") == ["a", "b"]
    write_figure([page], "a", "new", r"\1")
    assert page.read_text() == f"Before\n<!-- figure a new -->\n\\1\n<!-- end -->\nBetween\n{other}"
    assert stale_figures([page], "new") == ["b"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
