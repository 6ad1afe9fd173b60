"""What to do about a step that cannot be read."""

from leaves_py.readers.objects.parts import Part


def remedy(step: Part) -> str:
    """A sentence on how to load what follows `step`, which may lie at any depth in a pipeline."""
    return "Use `leaves_py.unpack` to load the steps after it, and apply it yourself."
