"""`leaves-py serve` as a process on the loopback address, with its log."""

import socket
import time
from contextlib import contextmanager
from threading import Thread

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.shipping.samples import ROOT, server


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def metric(client, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def post(path, length, *headers):
    """A request's head."""
    return "\r\n".join(
        [f"POST {path} HTTP/1.1", "Host: x", f"Content-Length: {length}", *headers, "", ""]
    ).encode()


class Running:
    def __init__(self, process, address, http):
        self.process, self.address, self.http, self.log = process, address, http, []
        self.reader = Thread(target=lambda: [self.log.append(line) for line in process.stderr])
        self.reader.start()

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.address.split(":")[1])), timeout=120)

    def lines(self, *words):
        return [line for line in self.log if all(word in line for word in words)]

    def logged(self, *words, count=1):
        wait_until(lambda: len(self.lines(*words)) >= count)
        return self.lines(*words)[count - 1]


@contextmanager
def serve(*arguments, port=("--port", 0), **options):
    with (
        server("leaves_py", "serve", *arguments, *port, cwd=ROOT, **options) as (process, address),
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=120) as http,
    ):
        running = Running(process, address, http)
        try:
            yield running
        finally:
            process.terminate()
            running.reader.join()
