"""The tables as LaTeX that needs only the packages booktabs and longtable."""

import unicodedata

from pnsvm.comparison.records import RunRecord, select_attempted
from pnsvm.comparison.tables import Table, create_error_table, create_means_table, create_rank_table, create_runs_table
from pnsvm.text import escape_control_characters

PREAMBLE_COMMENT = r"% Needs \usepackage{booktabs,longtable}."
MAX_UNWRAPPED_LENGTH = 16  # characters; a longer first column is wrapped, to keep the table inside the margins
ESCAPES = {character: "\\" + character for character in "&%#_{}"} | {
    "$": r"$\$$",  # the text dollar sign is a Type 3 font in a minimal installation
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break or a rule, LaTeX would read these three as the start of an argument.
    "[": "{[}",
    "(": "{(}",
    "*": "{*}",
    "ν": r"$\nu$",
    "∞": r"$\infty$",
    "χ": r"$\chi$",
    "²": r"$^2$",
    "†": r"$^\dagger$",
}


def render_latex(records: list[RunRecord]) -> str:
    attempted = select_attempted(records)
    summaries = [create(attempted) for create in (create_means_table, create_error_table, create_rank_table)]
    tables = [*summaries, create_runs_table(records)]
    return "\n\n".join([PREAMBLE_COMMENT, *(_render_table(table) for table in tables if table.sections)]) + "\n"


def escape_latex(text: str) -> str:
    return "".join(map(_escape_character, escape_control_characters(text)))


def _escape_character(character: str) -> str:
    if character in ESCAPES:
        return ESCAPES[character]
    if ord(character) < 256 and unicodedata.normalize("NFD", character)[0].isascii():
        return character
    # pdfLaTeX stops at a character that its font lacks. Only XeLaTeX and LuaLaTeX define \Umathcode.
    return rf"\ifdefined\Umathcode {character}\else\textless U+{ord(character):04X}\textgreater\fi{{}}"


def _render_row(cells: list[str]) -> str:
    return r"\raggedright " + " & ".join(map(escape_latex, cells)) + r" \tabularnewline"


def _render_table(table: Table) -> str:
    """Render a longtable as wide as the text, with its header repeated on every page."""
    columns = table.columns
    is_wrapped = any(len(row[columns[0]]) > MAX_UNWRAPPED_LENGTH for _, rows in table.sections for row in rows)
    first_column = r"p{0.2\linewidth}" if is_wrapped else "l"
    header = [r"\toprule", _render_row(columns), r"\midrule"]
    lines = [
        r"{\footnotesize\setlength{\tabcolsep}{2pt}\setlength{\LTcapwidth}{\linewidth}",
        r"\setlength{\LTleft}{0pt}\setlength{\LTright}{0pt}",
        rf"\begin{{longtable}}{{@{{\extracolsep{{\fill}}}}{first_column}{'r' * (len(columns) - 1)}@{{}}}}",
        rf"\caption[{table.title}]{{{table.title}. {escape_latex(table.caption)}}} \\",
        *header,
        r"\endfirsthead",
        *header,
        r"\endhead",
        r"\bottomrule",
        r"\endfoot",
    ]
    for heading, rows in table.sections:
        # The heading has no width, so that it does not stretch the last column.
        paragraph = rf"\parbox[t]{{\linewidth}}{{\raggedright\itshape {escape_latex(heading)}\strut}}"
        lines.append(rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\rule{{0pt}}{{3ex}}\rlap{{{paragraph}}}}} \\*")
        lines.extend(_render_row([row[name] for name in columns]) for row in rows)
    return "\n".join([*lines, r"\end{longtable}}"])
