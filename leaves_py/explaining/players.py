"""Who is credited for a column: a raw feature or, for CatBoost's combinations, a team of them."""

from itertools import pairwise

import numpy as np

from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.derived import PartKind
from leaves_py.forest.forest import Forest


class Players:
    """The first players are the raw features. Each later one is a team, whose members share its credit.

    `sources` gives the raw feature behind each feature of the forest, or -1 for a constant, if they differ.
    """

    def __init__(self, forest: Forest, n_features: int, sources: Array | None) -> None:
        used, reading = forest.used_features, forest.reading
        own = used[used < reading.n_features]
        self.n_features, self._teams = n_features, dict[tuple[int, ...], int]()
        raw = own if sources is None else sources[own]
        found = [np.where(raw < 0, self._player(()), raw) if (raw < 0).any() else raw]
        if (derived := reading.derived) is not None:
            features = derived.part_feature if sources is None else sources[derived.part_feature]
            hashed = (derived.part_kind == PartKind.HASH) & (features >= 0)  # the tests inside get nothing
            teams = [features[a:b][hashed[a:b]].tolist() for a, b in pairwise(derived.part_starts)]
            tables = owners(derived.column_starts)[used[len(own) :] - reading.n_features]
            found.append(np.array([self._player(tuple(sorted(set(teams[t])))) for t in tables], np.int64))
        self.of_used: Array = np.concatenate(found)  # the player of each of `Forest.used_features`
        self.count = n_features + len(self._teams)
        self.has_constant = () in self._teams

        if self._teams:
            shares = [(feature, feature, 1.0) for feature in range(n_features)]
            shares += [(one, player, 1 / len(team)) for team, player in self._teams.items() for one in team]
            feature, player, self._weights = np.array(sorted(shares)).T
            self._players, self._starts = (
                player.astype(np.intp),
                starts_of(np.bincount(feature.astype(np.intp))),
            )

    def _player(self, team: tuple[int, ...]) -> int:
        return team[0] if len(team) == 1 else self._teams.setdefault(team, self.n_features + len(self._teams))

    def shared(self, credit: Array, axis: int) -> Array:
        """From the players' credit along an axis to the features'."""
        if not self._teams:
            return credit
        parts = np.moveaxis(credit, axis, -1)[..., self._players] * self._weights
        return np.moveaxis(np.add.reduceat(parts, self._starts[:-1], axis=-1), -1, axis)
