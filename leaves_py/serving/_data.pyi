from typing import Any

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.readers.parsing._json import ListReader

class Unread(ListReader): ...

def read_data(text: bytes, dtype: np.dtype[Any]) -> Array: ...
