"""Detect a text format from its content, since file suffixes are unreliable."""

import re

ARFF_START = re.compile(r"(\s*+%.*\n)*+\s*@relation\s", re.IGNORECASE)
# Leading comments are skipped, so that such a file is reported as invalid JSON and not parsed as CSV.
JSON_START = re.compile(r'(\s*+(#|//|```).*\n)*+\s*(\{\s*["}]|\[\s*[\[{]|\[[-\d"][^\]\n]*,.*\] *(\n|$))')
MODEL_START = re.compile(r'\s*\{\s*"format": ?"pnsvm-model"')
LIBSVM_ROW = re.compile(
    r"^[ \t]*(([^\s:#,;]+|\d+(, ?\d+)+)[ \t]+)?(qid:\S+[ \t]+)?\d+:[^\s:,;]+(?P<more>[ \t]+\d+:\S*)*[ \t]*(#.*)?$",
    re.MULTILINE,
)
HEADER_ROW = re.compile(r"\s*[^\W\d][^\n:#]*[ \t,;][^\W\d][^\n:#]*\n")  # two or more words and no colon
# LIBSVM dialects with named ids, fields, or commas between the pairs. The LIBSVM reader reports them as errors.
LIBSVM_DIALECT_ROW = re.compile(r"\s*[-+\d.]+([ \t,]++(?!\d\d?:[0-5]\d\b)\w++:[-+\d.:eE]++){2,}[ \t]*(\n|$)")
ZERO_PADDED_TIME = re.compile(r"[ \t]0\d:[0-5]\d\s")  # 08:00 is a time, since ids have no leading zeros
SAMPLE_CHARACTER_COUNT = 50_000  # large, since the first rows may have no entries


def is_libsvm(text: str, suffix: str) -> bool:
    sample_end = text.find("\n", SAMPLE_CHARACTER_COUNT)
    sample = text if sample_end < 0 else text[:sample_end]
    if suffix == ".tsv" or ":" not in sample or HEADER_ROW.match(sample) or ZERO_PADDED_TIME.search(sample):
        return False
    if LIBSVM_DIALECT_ROW.match(sample):
        return True
    # In a .csv file, a single pair such as 12:30 is a time.
    return any(row["more"] or suffix != ".csv" for row in LIBSVM_ROW.finditer(sample))
