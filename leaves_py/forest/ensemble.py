"""`Ensemble`: a whole model as plain, immutable data. Readers end here, and `Model` starts here."""

from dataclasses import dataclass, fields, replace
from typing import Any

from leaves_py.errors import ModelError
from leaves_py.forest.forest import Forest
from leaves_py.forest.head import Head
from leaves_py.forest.link import Link
from leaves_py.forest.schema import Schema


@dataclass(frozen=True, eq=False)
class Ensemble:
    """What rows hold, and a tree of members."""

    schema: Schema
    head: Head

    def __post_init__(self) -> None:
        if self.is_bare and (n_features := self.forest.reading.n_features) != self.schema.n_features:
            raise ModelError(f"the model has {self.schema.n_features} features, but its trees {n_features}")

    @property
    def is_bare(self) -> bool:
        """Whether this is one forest without steps, as every trainer's own file is."""
        return isinstance(self.head, Link) and not self.head.steps

    @property
    def link(self) -> Link:
        """The only member."""
        if not isinstance(self.head, Link):
            raise ModelError(f"the model is a {self.head.objective} of several members, not a single forest")
        return self.head

    @property
    def forest(self) -> Forest:
        return self.link.forest

    def changed(self, **changes: Any) -> "Ensemble":
        """A model of one member, with new values for fields of its schema, link, forest or reading."""

        def renewed(part: Any, **inner: Any) -> Any:
            own = {field.name: changes.pop(field.name) for field in fields(part) if field.name in changes}
            own = {name: value for name, value in inner.items() if value is not getattr(part, name)} | own
            return replace(part, **own) if own else part

        forest = renewed(self.forest, reading=renewed(self.forest.reading))
        return replace(self, schema=renewed(self.schema), head=renewed(self.link, forest=forest), **changes)
