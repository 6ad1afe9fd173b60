"""The binary format of XGBoost up to 3.0, read into the shape of a JSON document."""

import re
import struct
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.readers.parsing.fields import damaged
from leaves_py.readers.xgboost.trees import DELETED, NodeLists

UBJSON_START = b"{L\0\0\0\0"  # as XGBoost writes it
SNAPSHOT = b"CONFIG-offset:"
# Before 1.1 there is no magic: the objective's name, after the learner's 136 bytes, is the only mark.
SIGNATURE = re.compile(rb"binf|" + SNAPSHOT + rb"|.{136}[\x01-\x40]\0{7}[a-z]+:[a-z]", re.DOTALL)
NODE = np.dtype(
    [("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("index", "<i4"), ("condition", "<f4")]
)
STATISTICS = np.dtype([("gain", "<f4"), ("cover", "<f4"), ("weight", "<f4"), ("children", "<i4")])


def recognises(data: bytes) -> bool:
    return not data.startswith(UBJSON_START) and SIGNATURE.match(data) is not None


class Stream:
    def __init__(self, data: bytes | memoryview) -> None:
        self.data, self.offset = memoryview(data), 0

    def take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.data) - self.offset:
            raise ModelError(
                f"the XGBoost model needs {size:,} bytes at byte {self.offset:,} of {len(self.data):,}: "
                "the file is cut short or damaged; copy or download it again"
            )
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def counted(self, item_size: int = 1) -> memoryview:
        return self.take(self.unpack("<Q")[0] * item_size)

    def string(self) -> str:
        return str(self.counted(), errors="replace")

    def floats(self) -> Array:
        return np.frombuffer(self.counted(4), "<f4").astype(np.float32)


def parse(data: bytes) -> dict[str, Any]:
    stream = Stream(data)
    if data.startswith(SNAPSHOT):
        stream.take(len(SNAPSHOT))
        stream = Stream(stream.counted())
    if bytes(stream.data[:4]) == b"binf":
        stream.take(4)
    base, n_features, n_classes, has_attributes, _, major, minor, n_targets = stream.unpack("<f7i104x")
    objective, name = stream.string(), stream.string()
    booster: dict[str, Any] = {"name": name}
    if name == "gblinear":
        stream.take(136)
        booster["model"] = {"weights": stream.floats()}
    elif name == "gbtree":
        booster["model"] = _read_forest(stream)
    elif name == "dart":
        booster["gbtree"] = {"model": (model := _read_forest(stream))}
        booster["weight_drop"] = stream.floats() if len(model["tree_info"]) else np.zeros(0, np.float32)
    n_attributes = stream.unpack("<Q")[0] if has_attributes else 0
    attributes = {stream.string(): stream.string() for _ in range(n_attributes)}
    parameters = {"num_feature": n_features, "num_class": n_classes, "num_target": n_targets}
    return {
        "version": [major, minor, 99],  # the patch is not stored: take the release's last
        "learner": {
            "learner_model_param": {"base_score": repr(base), **parameters},
            "objective": {"name": objective},
            "gradient_booster": booster,
            "attributes": attributes,
        },
    }


def _read_forest(stream: Stream) -> dict[str, Any]:
    n_trees, parallel = stream.unpack("<2I152x")
    sizes, node_bytes, statistics_bytes = [], bytearray(), bytearray()
    for tree in range(n_trees):
        n_roots, size = stream.unpack("<2I140x")
        if n_roots > 1:
            raise damaged(f"tree {tree} has {n_roots} roots")
        sizes.append(size)
        node_bytes += stream.take(size * NODE.itemsize)
        statistics_bytes += stream.take(size * STATISTICS.itemsize)
    nodes, statistics = np.frombuffer(node_bytes, NODE), np.frombuffer(statistics_bytes, STATISTICS)
    lists = {
        **{name: nodes[name].astype(np.int32) for name in ("left", "right")},
        **{name: statistics[name].astype(np.float32) for name in ("gain", "cover")},
        "feature": nodes["index"] & DELETED,
        "default_left": nodes["index"] < 0,
        "condition": nodes["condition"].astype(np.float32),
    }
    return {
        "gbtree_model_param": {"num_trees": n_trees, "num_parallel_tree": parallel},
        "trees": NodeLists(starts=starts_of(np.array(sizes, np.int64)), lists=lists),
        "tree_info": np.frombuffer(stream.take(4 * n_trees), "<i4").astype(np.int32),
    }
