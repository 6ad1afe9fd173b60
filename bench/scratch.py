"""``python -m bench.scratch MODEL ROWS.npy N``: the bytes that scoring N rows takes beyond input and output.

It reads the peak of resident memory, which sees every allocator, so it needs a process of its own and Linux.
"""

import ctypes
import re
import sys
from pathlib import Path

import numpy as np

import leaves_py


def _peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def scratch_bytes(model_file: str, rows_file: str, n_rows: int) -> int:
    model = leaves_py.load(model_file)
    model.prepare()
    rows = np.resize(np.load(rows_file).astype(np.float32), (n_rows, model.n_features))
    first = model.predict(rows[:1])
    out = np.ones((n_rows, *first.shape[1:]), first.dtype)
    ctypes.CDLL(None).malloc_trim(0)  # or the call could hide in what loading has freed
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _peak()
    model.predict(rows, threads=1, out=out)
    return _peak() - before


if __name__ == "__main__":
    print(scratch_bytes(sys.argv[1], sys.argv[2], int(sys.argv[3])))
