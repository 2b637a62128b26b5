"""What model selection chose. Model files and the commands need no other part of it."""

from dataclasses import dataclass

from pnsvm.estimators.hyperplane import MultiClass


@dataclass(frozen=True)
class SelectionRecord:
    """What ``nu="auto"`` chose.

    Attributes
    ----------
    multi_class : {"ovo", "ovr"}
        The scheme.
    class_weight_exponent : float
        Each hyperplane's smaller side was weighted by the ratio of the sides' weights to this power: 0, 0.5 or 1.
    balanced_count : int
        The number of hyperplanes with the power 1, which each gets if it has no margin otherwise.
    range_fraction : float or None
        The position of each ν in its range, or None for the default. One-vs-rest multiplies C by 0.06 over this,
        and a kernel by (0.25 / this) ** 1.5.
    rescaled : bool
        Whether each class's score was given a factor and an offset, to make the scores comparable.
    outlier_count : int
        The number of rows that were left out for an extreme cell, such as a sentinel value.
    candidate_count : int
        The number of candidates that were compared, or 1 if the first passed its check.
    """

    multi_class: MultiClass
    class_weight_exponent: float
    balanced_count: int
    range_fraction: float | None
    rescaled: bool
    outlier_count: int
    candidate_count: int

    def __str__(self) -> str:
        choices = []
        if self.class_weight_exponent:
            choices.append(f"{'square-root' if self.class_weight_exponent < 1 else 'balanced'} class weights")
        if self.balanced_count and self.class_weight_exponent < 1:
            choices.append(f"balanced class weights for {self.balanced_count:,} hyperplane(s) that had no margin")
        if self.range_fraction is None:
            choices.append("the default nu")
        else:
            choices.append(f"nu at {self.range_fraction:.2%} of its range")
        if self.rescaled:
            choices.append("rescaled scores")
        if self.outlier_count:
            choices.append(f"{self.outlier_count:,} outlying row(s) left out")
        if self.candidate_count > 1:
            choices.append(f"the best of {self.candidate_count} candidates")
        return "; ".join(choices)
