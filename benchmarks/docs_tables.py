"""Writes a benchmark's table into docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def replace_section(name, body):
    """Replace the text between the comments `<!-- name -->` and `<!-- end -->`."""
    page = DOCS / "performance.md"
    pattern = f"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)"
    text = re.sub(pattern, lambda match: f"{match[1]}{body}\n{match[2]}", page.read_text("utf-8"), flags=re.DOTALL)
    page.write_text(text, "utf-8")
