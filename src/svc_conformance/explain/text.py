"""The terminal form of an explanation."""

import textwrap

from tabulate import tabulate

from .document import Document, Table

LINE_WIDTH = 100
INDENT = "   "


def format_table(table: Table) -> str:
    rows = [
        [*row.cells, "<- DEPARTS" if row.departs else row.mark and f"<- {row.mark}"]
        for row in table.rows
    ]
    number_count = len(table.headers) - table.name_count
    alignments = ["left"] * table.name_count + ["right"] * number_count + ["left"]
    text = tabulate(rows, [*table.headers, ""], "plain", disable_numparse=True, colalign=alignments)
    return "\n".join(INDENT + line.rstrip() for line in text.splitlines())


def format_paragraph(text: str) -> str:
    return textwrap.fill(
        text, LINE_WIDTH, initial_indent=INDENT, subsequent_indent=INDENT, break_on_hyphens=False
    )


def render_text(document: Document) -> str:
    lines = [document.title, *document.introduction]
    for number, section in enumerate(document.sections, 1):
        mark = "   <- FIRST DEPARTURE" if section.is_first_departure else ""
        lines += ["", f"{number}. {section.title}{mark}"]
        for block in section.blocks:
            lines.append(format_paragraph(block) if isinstance(block, str) else format_table(block))
    lines.append("")
    lines += [f"note: {note}" for note in document.notes]
    lines += filter(None, [document.verdict.details, document.verdict.text])
    return "\n".join(lines)
