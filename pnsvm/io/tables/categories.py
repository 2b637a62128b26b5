"""Parse text cells as categories."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from pnsvm.io.columns import FactorizedColumn
from pnsvm.io.normalization import MISSING_MARKERS, CategoryIndex, fold_case, fold_category, normalize_category
from pnsvm.io.options import Case

# A case variant is a typo unless it has this many rows, and this fraction of the most common variant's rows.
MIN_VARIANT_COUNT = 3
MIN_VARIANT_FRACTION = 0.2

Categories = list[str | None]  # one for each distinct text of a column; None if the text is a missing marker


class MergeResult(NamedTuple):
    categories: Categories
    replacements: list[str]  # each formatted as "'YES' as 'yes'"
    conflicts: list[list[str]]  # groups of common variants that were kept separate


def parse_categories(cells: FactorizedColumn, literals: Collection[str] = ()) -> Categories:
    """A text in `literals` is a category even if it is a missing marker."""
    texts = [normalize_category(text) for text in cells.texts]
    return [None if fold_case(text) in MISSING_MARKERS and text not in literals else text for text in texts]


def parse_declared_categories(cells: FactorizedColumn) -> Categories:
    """In a column that the source declares categorical, values such as NA and - are categories."""
    return parse_categories(cells, set(map(normalize_category, cells.texts)) - {"", "?"})


def find_literal_markers(cells: FactorizedColumn) -> set[str]:
    """NA is a category among upper-case codes if another marker denotes missing cells, as in EMEA, NA and ""."""
    texts = set(map(normalize_category, cells.texts)) - {"NA"}
    values = {text for text in texts if fold_case(text) not in MISSING_MARKERS}
    return {"NA"} if values and values != texts and all(map(str.isupper, values)) else set()


def merge_case_variants(categories: Categories, cells: FactorizedColumn, case: Case | None) -> MergeResult:
    """Replace each rare case variant with the most common one. "fold" merges all variants, and "keep" none."""
    if case == "keep":
        return MergeResult(categories, [], [])
    counts: Counter[str] = Counter()
    for category, count in zip(categories, cells.counts.tolist(), strict=True):
        if category is not None:
            counts[category] += count
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for text, _ in counts.most_common():
        variants = groups[fold_category(text)]
        if not variants or (case is None and _is_separate_variant(text, variants[0], counts)):
            variants.append(text)
    retained = sorted(text for variants in groups.values() for text in variants)
    lookup = CategoryIndex(retained)
    targets = {text: retained[lookup.find_index(text)] for text in counts}
    return MergeResult(
        [None if category is None else targets[category] for category in categories],
        [f"{text!r} as {target!r}" for text, target in targets.items() if text != target],
        [variants for variants in groups.values() if len(variants) > 1],
    )


def _is_separate_variant(text: str, most_common: str, counts: Counter[str]) -> bool:
    """Common variants such as a and A may be different values. The variants true and 1 never are."""
    is_common = counts[text] >= max(MIN_VARIANT_COUNT, MIN_VARIANT_FRACTION * counts[most_common])
    return is_common and fold_category(text) not in ("0", "1")
