"""Text normalization: which names, categories and labels are equal, and which cells are missing."""

import re
import unicodedata
from collections.abc import Callable, Iterable

SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"]
MISSING_MARKERS = frozenset(["", "?", "na", "n/a", "nan", "null", "<na>", "\\n", "-", "--", ".", *SPREADSHEET_ERRORS])
# These words can be categories, so they are missing only in a column of numbers, dates or times.
NUMERIC_MISSING_MARKERS = MISSING_MARKERS | {"none", "missing", "unknown", "nat", "–", "—"}
BOOLEAN_DIGITS = {"true": "1", "false": "0"}

# Soft hyphens, zero-width spaces, directional marks and byte-order marks.
INVISIBLE_CHARACTERS = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
INTEGER_AS_FLOAT = re.compile(r"(-?\d+)\.0")  # pandas writes integers this way if their column has missing values


def normalize_text(text: str) -> str:
    """Remove invisible characters, collapse whitespace, and convert to Unicode NFC."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", INVISIBLE_CHARACTERS.sub("", text))
    return " ".join(text.split())


def normalize_category(text: str) -> str:
    """Return a category or label in the form that a model stores."""
    text = normalize_text(text)
    match = INTEGER_AS_FLOAT.fullmatch(text)
    return match[1] if match else text


def fold_case(text: str) -> str:
    """Normalize text for comparison without regard to case or Unicode compatibility forms."""
    if text.isascii():  # the common case, and several times faster
        return " ".join(text.lower().split())
    return normalize_text(unicodedata.normalize("NFKC", text)).casefold()


def fold_category(text: str) -> str:
    """Like `fold_case`, and also equate true with 1 and false with 0."""
    folded = fold_case(text)
    return BOOLEAN_DIGITS.get(folded, folded)


def fold_name(name: str) -> str:
    """Like `fold_case`, and also remove the comment prefix that NumPy writes before the first column name."""
    return fold_case(name).removeprefix("# ")


def _strip_leading_zeros(text: str) -> str:
    return (text.lstrip("0") or "0") if text.isdecimal() else text


class CategoryIndex:
    """Look up categories or classes: by exact text, then by `fold_category`, then without leading zeros.

    Spreadsheets and pandas remove those zeros from a code such as 01234.
    """

    NORMALIZERS: tuple[Callable[[str], str], ...] = (str, fold_category, _strip_leading_zeros)

    def __init__(self, categories: Iterable[str]) -> None:
        items = list(enumerate(categories))[::-1]  # the first of equal categories takes precedence
        self._indices = [{normalize(text): index for index, text in items} for normalize in self.NORMALIZERS]

    def find_index(self, text: str) -> int:
        """Return -1 if the text matches no category."""
        for normalize, indices in zip(self.NORMALIZERS, self._indices, strict=True):
            if (index := indices.get(normalize(text))) is not None:
                return index
        return -1
