"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\S*) *(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    # What follows the language: a kind of fragment, or the file that this is an excerpt of.
    tag: str
    text: str

    @property
    def is_excerpt(self):
        return "/" in self.tag

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks_in(page):
    text = page.read_text(encoding="utf-8")
    for match in FENCE.finditer(text):
        yield Block(page, text.count("\n", 0, match.start()) + 2, *match.groups())


BLOCKS = [block for page in PAGES for block in blocks_in(page)]


def blocks(*languages):
    return [block for block in BLOCKS if block.language in languages and not block.is_excerpt]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))
