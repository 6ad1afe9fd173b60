"""Uvicorn's HTTP/1.1 connection, made to decline upgrades and to outlast no client that has stalled."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from leaves_py.serving.limits import Limits
from leaves_py.serving.logs import log
from leaves_py.serving.transfers import CUT_OFF, stalled
from leaves_py.serving.wire import Refusal

MAX_HEAD_BYTES = 64 << 10
PROGRESS_BYTES = 1 << 10  # a client that drips fewer bytes than this is as good as stalled


class Connection(HttpToolsProtocol):
    def __init__(self, limits: Limits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limits = limits
        self._tick = min(1, limits.stall_seconds / 4, limits.keep_alive_seconds / 4)
        self._receiving = False  # whether a request has begun and not ended
        self._head_bytes = 0  # since the last byte of a body, so that trailers count too
        self._progress = 0
        self._waited = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._tick, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._progress += len(data)
        self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":
                    return self._refuse(Refusal(405, "the server is not a proxy"))
                # The parser has passed over the body. It reads the same request anew, without the offer.
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                return self._refuse(Refusal(400, "the request is not valid HTTP/1.1"))
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(Refusal(431, f"the headers are longer than the limit of {MAX_HEAD_BYTES:,} bytes"))

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        return b"%b %b HTTP/%b\r\n%b\r\n" % (self.parser.get_method(), self.url, version, b"".join(lines))

    def on_message_begin(self) -> None:
        self._receiving, self._progress = True, PROGRESS_BYTES
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving = False
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        """Uvicorn would set a timer after each answer, for the idleness that `_check_progress` finds."""
        self._progress = PROGRESS_BYTES
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        self._progress = PROGRESS_BYTES
        super().resume_writing()

    def _check_progress(self) -> None:
        """Counts ticks and not time, so that a pause of the server's own is not held against the client."""
        self._timer = self.loop.call_later(self._tick, self._check_progress)
        unsent = self.transport.get_write_buffer_size()
        answering = self.cycle is not None and not self.cycle.response_complete
        at_work = answering and not unsent and (self.flow.read_paused or not self._receiving)
        if at_work or self._progress >= PROGRESS_BYTES:
            self._progress, self._waited = 0, 0
            return
        self._waited += self._tick
        if not unsent and not self._receiving:
            if self._waited > self._limits.keep_alive_seconds:
                self.transport.close()
        elif self._waited > self._limits.stall_seconds:
            self._refuse(stalled(self._limits.stall_seconds))
            if unsent:
                self.transport.abort()

    def _refuse(self, refusal: Refusal) -> None:
        cycle, content = self.cycle, refusal.reply().content
        if cycle is not None and not cycle.response_started:
            cycle.scope[CUT_OFF], cycle.disconnected = refusal, True  # type: ignore[literal-required]
        else:
            log(logging.WARNING, "refused", status=refusal.status, cause=refusal.cause)
        if cycle is None or not cycle.response_started or (cycle.response_complete and not cycle.more_body):
            head = (
                f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n"
            )
            if not self.transport.is_closing():
                self.transport.write(head.encode() + content)
        self.transport.close()
