"""Lists of names or labels that come as a file or a part."""

import csv
import json

from leaves_py.errors import InputError
from leaves_py.forest.schema import Label
from leaves_py.readers.detect import File
from leaves_py.readers.objects.parts import Part


def labels_in(part: Part, option: str) -> tuple[Label, ...]:
    """A pickled list, array or Index, a JSON list, or text with one on each line or all on one."""
    if isinstance(part.value, File) and part.value.format is None:
        try:
            part = part.child(_parsed(part.value.data.decode().strip()), option)
        except (ValueError, RecursionError, csv.Error) as error:
            raise InputError(f"the file of {option} is not a list ({error})", option=option) from None
    if part.class_name not in ("list", "tuple", "numpy.ndarray", "Series"):
        raise InputError(f"{option} must be a list in training order, not {part.class_name}", option=option)
    return part.labels()


def _parsed(text: str) -> object:
    if text.startswith(("[", "{")):
        return json.loads(text)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) != 1:
        return lines
    separator = max(",;\t", key=text.count)
    return [cell.strip() for cell in next(csv.reader(lines, delimiter=separator, skipinitialspace=True))]
