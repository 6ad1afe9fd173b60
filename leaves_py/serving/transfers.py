"""Reads bodies and sends answers, within one allowance of memory."""

import asyncio
from collections.abc import Awaitable
from time import monotonic
from typing import TypeVar

from starlette.types import Receive, Send

from leaves_py.serving.limits import Limits
from leaves_py.serving.wire import Headers, Refusal, Reply, busy, too_large

PIECE_BYTES = 256 << 10
SMALL_BYTES = 64 << 10  # a body that costs no more than its connection does is never refused for memory
SLOW_SECONDS = 1  # a transfer that has lasted this long may have to give way
CUT_OFF = "leaves_py.cut_off"  # in a request's scope: the `Refusal` with which its connection was closed

T = TypeVar("T")


def client_left() -> Refusal:
    return Refusal(499, "the client left")


class Memory:
    """Counts the bytes that have arrived and not those declared, so a stalled upload holds only what it sent.

    When the allowance is spent, the transfers that have kept the server waiting longest give way.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits, self.free = limits, limits.held_bytes
        self.waiting: dict[Transfer, asyncio.Timeout] = {}  # on their clients

    def make_room(self, size: int) -> bool:
        if self.free < size:
            slow = [other for other in self.waiting if monotonic() - other.began > SLOW_SECONDS]
            slow.sort(key=lambda other: other.began, reverse=True)
            while self.free < size and slow:
                other = slow.pop()
                if not (timeout := self.waiting.pop(other)).expired():
                    timeout.reschedule(0)
                other.give_way()
        return self.free >= size


class Transfer:
    """One request's body, and then its answer. `release` must follow."""

    __slots__ = ("_gave_way", "_held", "_memory", "began")

    def __init__(self, memory: Memory) -> None:
        self._memory, self._held, self._gave_way = memory, 0, False

    def release(self) -> None:
        self._memory.free += self._held
        self._held = 0

    def give_way(self) -> None:
        self.release()
        self._gave_way = True

    async def read(self, receive: Receive, headers: Headers) -> bytes:
        limit = self._memory.limits.max_body_bytes
        if b"content-encoding" in headers and headers[b"content-encoding"].lower() != b"identity":
            raise Refusal(415, "the body must not be compressed")
        if (length := headers.get(b"content-length", b"")).isdigit() and int(length[:20]) > limit:
            raise _too_large(limit)
        message = await receive()
        body: bytes = message.get("body", b"")
        if body and len(body) <= SMALL_BYTES and len(body) <= limit and not message.get("more_body"):
            return body
        self.began, pieces, size = monotonic(), [], 0
        while message["type"] == "http.request":
            pieces.append(message.get("body", b""))
            if (size := size + len(pieces[-1])) > limit:
                raise _too_large(limit)
            if size > SMALL_BYTES and not self._memory.make_room(size - self._held):
                raise _no_memory()
            self._hold(size)
            if not message.get("more_body"):
                return b"".join(pieces)
            message = await self._wait_for(receive())
        raise client_left()

    async def write(self, send: Send, reply: Reply) -> None:
        """A long answer goes in pieces, so that it stays counted until its client has taken it."""
        content = reply.content
        headers = [*reply.headers, (b"content-length", b"%d" % len(content))]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        if len(content) <= PIECE_BYTES:
            return await send({"type": "http.response.body", "body": content})
        self._memory.make_room(len(content) - self._held)
        self._hold(len(content))
        self.began = monotonic()
        for start in range(0, len(content), PIECE_BYTES):
            piece, more = content[start : start + PIECE_BYTES], start + PIECE_BYTES < len(content)
            await self._wait_for(send({"type": "http.response.body", "body": piece, "more_body": more}))

    def _hold(self, size: int) -> None:
        self._memory.free -= size - self._held
        self._held = size

    async def _wait_for(self, client: Awaitable[T]) -> T:
        seconds = self._memory.limits.stall_seconds
        try:
            async with asyncio.timeout(seconds) as self._memory.waiting[self]:
                return await client
        except TimeoutError:
            raise _no_memory() if self._gave_way else stalled(seconds) from None
        finally:
            self._memory.waiting.pop(self, None)


def stalled(seconds: float) -> Refusal:
    return Refusal(
        408, f"the client made no progress for {seconds:g} seconds", headers={"connection": "close"}
    )


def _no_memory() -> Refusal:
    return busy("the server's memory for requests is full", SLOW_SECONDS)


def _too_large(limit: int) -> Refusal:
    return too_large(f"the body is larger than the limit of {limit:,} bytes")
