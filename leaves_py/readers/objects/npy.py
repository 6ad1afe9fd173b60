"""NumPy's .npy files, in which skops keeps its arrays and people keep labels."""

import io
import tokenize
import warnings
from typing import Any

from numpy.lib import format as numpy_format

from leaves_py.errors import ModelError
from leaves_py.readers.budget import Budget
from leaves_py.readers.objects import machine, ndarrays


def read(data: bytes, budget: Budget) -> Any:
    """The array, or its record if it holds objects, which NumPy pickles."""
    file = io.BytesIO(data)
    try:
        first = numpy_format.read_magic(file) == (1, 0)
        with warnings.catch_warnings(action="ignore"):  # about old spellings
            shape, fortran, dtype = (
                numpy_format.read_array_header_1_0 if first else numpy_format.read_array_header_2_0
            )(file)
    except (ValueError, TypeError, SyntaxError, IndexError, RecursionError, MemoryError, tokenize.TokenError):
        raise ModelError("the header of a NumPy file is damaged; copy the file again") from None
    if dtype.hasobject:
        return machine.run(data[file.tell() :], budget)
    return ndarrays.from_bytes(memoryview(data)[file.tell() :], dtype, shape, fortran=fortran)
