import sys
from pathlib import Path

import pytest


@pytest.fixture
def a_gigabyte_at_most():
    """On Linux, makes any allocation fail that would take the process a gigabyte past its present size."""
    if sys.platform != "linux":
        yield
        return
    import resource

    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (size + 10**9, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)
