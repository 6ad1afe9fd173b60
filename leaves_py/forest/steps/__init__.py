"""What is done to a member's columns before they reach it."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """The base of every kind of step."""
