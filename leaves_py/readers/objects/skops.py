"""Turns a skops file, a zip of one JSON tree and its arrays, into the records that a pickle would give."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.readers.budget import Budget
from leaves_py.readers.objects import npy
from leaves_py.readers.objects.ndarrays import with_nulls
from leaves_py.readers.objects.records import Record, as_key, named
from leaves_py.readers.parsing.fields import damaged, member

SCHEMA = "schema.json"

Files = Mapping[str, Callable[[], bytes]]
Unzip = Callable[[bytes, Budget], Files]


def read(schema: bytes, files: Files, unzip: Unzip, budget: Budget) -> Any:
    budget.count_steps(sum(map(schema.count, (b"{", b"[", b","))))
    try:
        return _Tree(files, unzip, budget).value(json.loads(schema))
    except ModelError:
        raise
    except RecursionError:
        raise ModelError("the objects in the skops file are nested too deeply") from None
    except ValueError as error:
        raise damaged(f"the skops file does not parse ({str(error)[:200]})") from None


class _Tree:
    def __init__(self, files: Files, unzip: Unzip, budget: Budget) -> None:
        self._files, self._unzip, self._budget = files, unzip, budget
        self._known: dict[str, Any] = {}  # an object is written out wherever it is used, under one id

    def value(self, node: object) -> Any:
        if not isinstance(node, dict):
            raise damaged("a node of the skops file is not an object")
        if not isinstance(number := node.get("__id__"), int):
            return self._build(node)
        if (key := str(number)) not in self._known:
            self._known[key] = self._build(node)
        return self._known[key]

    def _build(self, node: dict[str, Any]) -> Any:
        kind, content = named(node.get("__module__"), node.get("__class__")), node.get("content")
        match member(node, "__loader__", str), content:
            case "JsonNode", str():
                self._budget.count_steps(content.count("[") + content.count("{"))
                return json.loads(content)
            case "ListNode", list():
                return list(map(self.value, content))
            case "TupleNode", list():
                return tuple(map(self.value, content))
            case "SetNode", list():
                return Record("builtins.set", contents=list(map(self.value, content)))
            case "DictNode", dict():
                types = member(member(node, "key_types", dict), "content", list)
                return {
                    as_key(_key(key, key_type)): self.value(value)
                    for (key, value), key_type in zip(content.items(), types, strict=True)
                }
            case "DefaultDictNode" | "_DictWithDeprecatedKeysNode", {"main": main}:
                return self.value(main)
            case "FunctionNode", {"module_path": module, "function": function}:  # before skops 0.6
                return named(module, function)
            case "FunctionNode" | "TypeNode", _:
                return kind
            case "SliceNode", {"start": start, "stop": stop, "step": step}:
                return slice(start, stop, step)
            case "BytesNode" | "BytearrayNode", _:
                return memoryview(self._file(node))
            case "NdArrayNode", list():
                return self._objects(content, self.value(node.get("shape")))
            case "NdArrayNode", None:
                array = self._array(npy.read(self._file(node), self._budget))
                return array[()] if array.ndim == 0 else array
            case "DTypeNode", _:
                return self._array(self.value(content)).dtype
            case "MaskedArrayNode", {"data": data, "mask": mask}:
                values, null = self._array(self.value(data)), self.value(mask)
                self._budget.spend(8 * values.size)
                fits = isinstance(null, np.ndarray) and (null.shape, null.dtype) == (values.shape, np.bool_)
                return with_nulls(values, null) if fits else values
            case "SparseMatrixNode", _:
                return Record(kind.name, state=self._sparse(self._file(node)))
            case "ConstructorFromReduceNode", _ if isinstance(args := self.value(content), tuple):
                return Record(kind.name, args)
            case "ObjectNode" | "TreeNode" | "LossNode", dict():
                return Record(kind.name, state=self.value(content))
        return Record(kind.name)

    def _file(self, node: dict[str, Any]) -> bytes:
        if (name := member(node, "file", str)) not in self._files:
            raise damaged(f"the skops file lacks its {name[:60]!r}")
        return self._files[name]()

    def _array(self, value: object) -> np.ndarray[Any, Any]:
        if not isinstance(value, np.ndarray):
            raise damaged("an array of the skops file is something else")
        return value

    def _objects(self, content: list[Any], shape: object) -> np.ndarray[Any, Any]:
        if not isinstance(shape, tuple) or not all(type(size) is int and size >= 0 for size in shape):
            raise damaged("an array of the skops file has no shape")
        items = list(map(self.value, content))
        for _ in shape[1:]:
            if not all(isinstance(row, list) for row in items):
                raise damaged("an array of the skops file does not have its shape")
            self._budget.spend(8 * sum(map(len, items)))
            items = [item for row in items for item in row]
        return np.fromiter(items, object, len(items)).reshape(shape)

    def _sparse(self, data: bytes) -> dict[str, Any]:
        arrays = self._unzip(data, self._budget)
        return {name.removesuffix(".npy"): npy.read(read(), self._budget) for name, read in arrays.items()}


def _key(text: str, key_type: object) -> object:
    """JSON has made text of every key."""
    name = key_type.get("__class__") if isinstance(key_type, dict) else None
    return text if name in ("str", "str_") else json.loads(text)
