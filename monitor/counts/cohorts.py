"""Sets of rows that share segment values, like amounts, or other versions' decisions on the same id."""

from typing import Literal, NamedTuple


class Trait(NamedTuple):
    """Something known of a row before its label, as a code."""

    # A column's value, the class that a version predicted, the grade of the row's amount, or in
    # multilabel whether any of its tags was flagged.
    kind: Literal["segment", "version", "amount", "any flag"]
    place: int = 0  # among the model's segments, or the paired versions

    @property
    def is_ordered(self) -> bool:
        """Whether a condition on it always names the codes up to some code."""
        return self.kind == "amount"


class Condition(NamedTuple):
    """That a trait has one of some codes or, unless `among`, none of them."""

    trait: Trait
    codes: tuple[int, ...]
    among: bool


class Leaf(NamedTuple):
    """The rows that meet all of some conditions, and the cohort that they are in."""

    conditions: tuple[Condition, ...]
    cohort: int


class Cohorts(NamedTuple):
    """Rows that are labelled at one rate form a cohort. Each row is in just one of the leaves."""

    leaves: tuple[Leaf, ...] = ()  # none if there is just one cohort

    @property
    def size(self) -> int:
        return max((leaf.cohort for leaf in self.leaves), default=0) + 1

    @property
    def traits(self) -> list[Trait]:
        return sorted({each.trait for leaf in self.leaves for each in leaf.conditions})


ONE_COHORT = Cohorts()
