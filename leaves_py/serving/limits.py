"""The limits that an operator may set."""

from dataclasses import dataclass, fields

from leaves_py.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_body_bytes: int = 32 << 20
    max_wait_seconds: float = 10  # work that would wait longer for its turn is refused
    stall_seconds: float = 30  # for a request or an answer that makes no progress
    keep_alive_seconds: float = 75  # longer than a proxy's usual 60, so that the proxy closes first
    drain_seconds: float = 30  # from SIGTERM to the end of the process

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 < (value := getattr(self, field.name)) < float("inf"):
                raise InputError(f"{field.name} must be a number above 0, not {value!r}", option=field.name)

    @property
    def held_bytes(self) -> int:
        """The memory that one worker gives to bodies and unsent answers together."""
        return 8 * max(self.max_body_bytes, Limits.max_body_bytes)
