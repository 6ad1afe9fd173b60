"""The call that loads what follows a step that cannot be read."""

from leaves_py.readers.objects.members import is_pipeline, is_sampler, members
from leaves_py.readers.objects.parts import Part


def remedy(step: Part) -> str:
    """A sentence on how to load what follows `step`, which may lie at any depth in a pipeline."""
    part, around = step, {id(step.value)}
    while part.parent is not None:
        around.add(id((part := part.parent).value))
    call, caveat = part.key, ""  # the model that was asked for has the expression that gives it as its key
    while True:
        parts = members(part)
        names = list(parts)
        name = next((name for name in names if id(parts[name].value) in around), None)
        if name is None or call is None:
            return "Leave out that step and those before it, and apply them to the rows yourself."
        if is_pipeline(part) and name != names[-1]:
            break
        if not (
            caveat or is_pipeline(part) or name == "best_estimator" or part.short_name == "FrozenEstimator"
        ):
            caveat = f" That loads one member, without the {part.short_name} round it."
        around.discard(id(part.value))
        part, call = parts[name], f"leaves_py.unpack({call})[{name!r}]"
    later = [
        f"parts[{after!r}]"
        for after in names[names.index(name) + 1 : -1]
        if not (isinstance(parts[after].value, str | None) or is_sampler(parts[after]))
    ]
    preprocess = f", preprocess=[{', '.join(later)}]" if later else ""
    return (
        f"Apply the steps up to and including {name!r} to the rows yourself, and load the rest: "
        f"`parts = leaves_py.unpack({call}); "
        f"model = leaves_py.load(parts[{names[-1]!r}]{preprocess})`.{caveat}"
    )
