"""Remeasures the manual's figures that depend on a shipped model: python -m dev.remeasure DATA [FIGURE...]

Each stands in a page between two comments, the first of which names the weights that it was measured with. Without
FIGURE, those of other weights are remeasured, so running it again continues. DATA is as `$ONEPLY_TEST_DATA`: see
`figures.py` for its files. Some figures are timings, so close other programs first.
"""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import oneply
from dev.figures import FIGURES, ROOT
from oneply.cli.main import main
from oneply.core.errors import OneplyError, unknown
from oneply.core.progress import console

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"<!-- figure (?P<name>\w+) (?P<weights>\S+) -->\n.*?<!-- end -->", re.DOTALL)


def shipped_weights() -> str:
    return "-".join(oneply.load_model(name).sha256[:8] for name in ("default", "human"))


def stale_figures(pages: Sequence[Path], weights: str) -> list[str]:
    blocks = (block for page in pages for block in BLOCK.finditer(page.read_text()))
    return list(dict.fromkeys(block["name"] for block in blocks if block["weights"] != weights))


def write_figure(pages: Sequence[Path], name: str, weights: str, text: str) -> None:
    new = f"<!-- figure {name} {weights} -->\n{text}\n<!-- end -->"
    for page in pages:
        page.write_text(BLOCK.sub(lambda block: new if block["name"] == name else block[0], page.read_text()))


def remeasure(arguments: Sequence[str]) -> None:
    if not arguments or not Path(arguments[0]).is_dir():
        raise OneplyError(__doc__)
    data, *names = arguments
    for name in set(names) - FIGURES.keys():
        raise unknown("figure", name, FIGURES)
    weights = shipped_weights()
    for name in names or stale_figures(PAGES, weights):
        console.print(f"Measuring {name}")
        with tempfile.TemporaryDirectory() as work:
            text = FIGURES[name](Path(data), Path(work))
        write_figure(PAGES, name, weights, text)
        print(text, flush=True)


if __name__ == "__main__":
    main(remeasure)
