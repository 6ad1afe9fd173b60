"""Committee classifiers: a vote of a few hyperplanes, fitted by mixed-integer programming."""

from leaves_py.runtime.extras import needs

with needs("analysis"):
    from leaves_py.analysis.committee.classifier import CommitteeClassifier

__all__ = ["CommitteeClassifier"]
