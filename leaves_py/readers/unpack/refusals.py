"""Refusals of a container, each with the call that loads what it holds."""

from typing import Any, NamedTuple

from leaves_py.errors import ModelError
from leaves_py.readers.objects.parts import LIBRARIES, Part
from leaves_py.readers.unpack.directories import Unreadable

_MOST_SHOWN = 12


class Held(NamedTuple):
    names: tuple[Any, ...]  # the keys that lead to it, one for each `unpack`
    part: Part

    def call(self, source: str = "source") -> str:
        for name in self.names:
            source = f"leaves_py.unpack({source})[{name!r}]"
        return source

    @property
    def taken(self) -> str:
        """The expression for it, once the container is unpacked into `parts`."""
        return Held(self.names[1:], self.part).call(f"parts[{self.names[0]!r}]")

    @property
    def place(self) -> str:
        names = [f"{name!r:.100}" for name in self.names]
        return f"[{']['.join(names)}]" if names[1:] else names[0]

    def __str__(self) -> str:
        reason = f": {self.part.value.reason}" if isinstance(self.part.value, Unreadable) else ""
        return f"{self.place} ({self.part.short_name}{reason})"


def crowded(container: Held, found: list[Held], models: list[Held]) -> ModelError:
    held = f"the {container.part.short_name} holds {_listed(found)}"
    if not models:
        return ModelError(f"{held}, and no supported model")
    cause = f"{held}, and nothing says how they go together"
    return ModelError(cause, option="unpack", remedy=_choice(container, found, models))


def foreign(holder: Held, found: list[Held], models: list[Held]) -> ModelError:
    return ModelError(
        f"found {holder.part.class_name}, which is not a supported model, as it may predict in its own way. "
        f"It holds {_listed(found)}, which load without what it does round them",
        option="unpack",
        remedy=_choice(holder, found, models),
    )


def _listed(found: list[Held]) -> str:
    return ", ".join(map(str, found[:_MOST_SHOWN])) + ", ..." * (len(found) > _MOST_SHOWN)


def _choice(container: Held, found: list[Held], models: list[Held]) -> str:
    taken = {id(model) for model in models}
    steps: dict[tuple[Any, ...], Held] = {}
    encoders = []
    for held in found:
        if id(held) in taken or held.part.class_name.partition(".")[0] not in LIBRARIES:
            continue
        if held.part.class_in("sklearn") != "LabelEncoder":
            steps[held.names] = held
        elif held.names[1:] and held.part.parent and _is_by_column(held.part.parent):
            steps = {held.names[:-1]: Held(held.names[:-1], held.part.parent), **steps}
        else:
            encoders.append(held)
    options = advice = ""
    if steps:
        options = f", preprocess=[{', '.join(step.taken for step in [*steps.values()][:_MOST_SHOWN])}]"
        advice = " The steps go in the order of training; give a scaler of the target as target=."
    if encoders:
        advice += (
            f" Give a LabelEncoder of the target as classes={encoders[0].taken}, and one of a column in "
            "preprocess=[{column: part}]."
        )
    if models[1:]:
        advice += " For the mean of several models, load each and use `leaves_py.average`."
    return (
        f"Choose with: `parts = leaves_py.unpack({container.call()}); "
        f"model = leaves_py.load({models[0].taken}{options})`.{advice}"
    )


def _is_by_column(part: Part) -> bool:
    """Whether this is a dict of a `LabelEncoder` for each column."""
    return isinstance(part.value, dict) and all(
        part.child(value, place).short_name == "LabelEncoder"
        for place, value in enumerate(part.value.values())
    )
