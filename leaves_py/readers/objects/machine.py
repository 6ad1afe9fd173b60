"""An interpreter of pickle opcodes that builds only plain values and inert records.

The standard unpickler trusts its input even when `find_class` is overridden: it sizes its memo and
buffers from numbers in the file, and hashes keys of any depth. Here each opcode does a bounded amount
of work, bytes are views of the file, and dictionaries hash only short text.
"""

import codecs
import io
import pickletools
from collections.abc import Callable
from typing import Any

from leaves_py.errors import ModelError
from leaves_py.readers.budget import Budget
from leaves_py.readers.objects.ndarrays import is_joblib_array, joblib_size
from leaves_py.readers.objects.records import PICKLE, Global, Record, as_key, named

_MAX_INTEGER_BITS = 512

_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_LENGTH_BYTES = {"SHORT_BINBYTES": 1, "BINBYTES": 4, "BINBYTES8": 8, "BYTEARRAY8": 8}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "FLOAT", "BINFLOAT"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
}
_TUPLE_SIZES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_INDIRECT = {"copyreg._reconstructor", "copy_reg._reconstructor", "copyreg.__newobj__", "copy_reg.__newobj__"}


def run(data: bytes, budget: Budget) -> Any:
    """The value of a pickle. Several that were dumped into one file give a list."""
    stream, values = io.BytesIO(data), list[Any]()
    while not values or PICKLE.match(data, stream.tell()):
        machine = _Machine(data, stream, budget.steps_left + 1, nested=False)
        try:
            values.append(machine.run())
        finally:
            budget.count_steps(budget.steps_left + 1 - machine.steps_left)  # which raises if they ran out
    return values if len(values) > 1 else values[0]


class _Machine:
    def __init__(self, data: bytes, stream: io.BytesIO, max_steps: int, nested: bool) -> None:
        self.data, self.stream, self.steps_left, self.nested = data, stream, max_steps, nested
        self.stack: list[Any] = []
        self.outer_stacks: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def run(self) -> Any:
        stream, name = self.stream, "its start"
        try:
            while self.steps_left > 0:
                self.steps_left -= 1
                opcode = _OPCODES.get(code := stream.read(1))
                if opcode is None:
                    raise ValueError(f"the next opcode, {code!r}, is unknown" if code else "it ends too soon")
                name = opcode.name
                if name in _LENGTH_BYTES:
                    self.stack.append(self.take(int.from_bytes(self.take(_LENGTH_BYTES[name]), "little")))
                    continue
                if name == "STRING":  # whose own reader takes only ASCII
                    self.stack.append(_python2_string(_unquoted(stream.readline())))
                    continue
                argument = opcode.arg.reader(stream) if opcode.arg else None
                if name == "MEMOIZE":
                    self.memo[len(self.memo)] = self.stack[-1]
                elif name in _LITERALS:
                    self.stack.append(argument)
                elif name == "STOP":
                    return self.stack.pop()
                else:
                    self.step(name, argument)
        except ModelError:
            raise
        except (ValueError, IndexError, OverflowError, DeprecationWarning) as error:
            fault = "the stack is empty" if isinstance(error, IndexError) else str(error)[:200]
            raise ModelError(f"the pickle is damaged near byte {stream.tell():,} ({name}): {fault}") from None
        return None

    def take(self, n_bytes: int) -> memoryview:
        start = self.stream.tell()
        if n_bytes > len(self.data) - start:
            raise ValueError(f"{n_bytes:,} bytes are declared, but it ends too soon")
        return memoryview(self.data)[start : self.stream.seek(start + n_bytes)]

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        match name:
            case "BINGET" | "LONG_BINGET" | "GET":
                if argument not in self.memo:
                    raise ValueError("it refers to an object that it has not stored")
                stack.append(self.memo[argument])
            case "BINPUT" | "LONG_BINPUT" | "PUT":
                if not 0 <= argument <= len(self.memo) + 1:  # writers count up from 0 or 1
                    raise ValueError("its objects are not numbered in order")
                self.memo[argument] = stack[-1]
            case _ if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case _ if name in _TUPLE_SIZES:
                stack.append(tuple([stack.pop() for _ in range(_TUPLE_SIZES[name])][::-1]))
            case "MARK":
                self.outer_stacks.append(stack)
                self.stack = []
            case "TUPLE":
                self.collect(tuple)
            case "REDUCE" | "NEWOBJ":
                args = stack.pop()
                stack[-1] = _call(stack[-1], args)
            case "BUILD":
                state = stack.pop()
                self.build(stack[-1], state)
            case "EMPTY_DICT":
                stack.append({})
            case "EMPTY_LIST":
                stack.append([])
            case "EMPTY_SET":
                stack.append(Record("builtins.set"))
            case "FROZENSET":
                self.collect(lambda items: Record("builtins.set", contents=items))
            case "BINSTRING" | "SHORT_BINSTRING":
                stack.append(_python2_string(argument.encode("latin-1")))
            case "SETITEM" | "APPEND":
                items = [stack.pop() for _ in range(2 if name == "SETITEM" else 1)][::-1]
                (_set_items if name == "SETITEM" else _append)(stack[-1], items)
            case "SETITEMS" | "APPENDS" | "ADDITEMS":
                self.stack = self.outer_stacks.pop()
                (_set_items if name == "SETITEMS" else _append)(self.stack[-1], stack)
            case "LIST":
                self.collect(list)
            case "DICT":
                self.collect(lambda items: _set_items({}, items))
            case "INT" | "LONG" | "LONG1" | "LONG4":
                if argument.bit_length() > _MAX_INTEGER_BITS:
                    argument = Record("an oversized integer")
                stack.append(argument)
            case "GLOBAL":
                stack.append(named(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                attribute = stack.pop()
                stack[-1] = named(stack[-1], attribute)
            case "NEWOBJ_EX":
                _, args = stack.pop(), stack.pop()
                stack[-1] = _call(stack[-1], args)
            case "INST":
                self.collect(lambda items: _call(named(*argument.split(" ", 1)), tuple(items)))
            case "OBJ":
                self.collect(lambda items: _call(items[0], tuple(items[1:])))
            case "POP" if stack:
                stack.pop()
            case "POP" | "POP_MARK":
                self.stack = self.outer_stacks.pop()
            case "DUP":
                stack.append(stack[-1])
            case "PROTO" if argument > 5:
                raise ModelError(f"the pickle has protocol {argument}; 0 to 5 can be read")
            case "PROTO" | "FRAME" | "READONLY_BUFFER":
                pass
            case _:
                raise ModelError(
                    f"the pickle refers to data outside the file ({name}). "
                    "Save the model with plain `pickle.dump` or `joblib.dump`."
                )

    def collect(self, make: Callable[[list[Any]], Any]) -> None:
        """Replace the items above the last mark with one value."""
        items, self.stack = self.stack, self.outer_stacks.pop()
        self.stack.append(make(items))

    def build(self, target: object, state: object) -> None:
        if not isinstance(target, Record):
            raise ValueError("it sets the state of something that is not an object")
        target.state = state
        if not is_joblib_array(target):
            return
        if self.nested:
            raise ValueError("a joblib array lies inside another")
        # joblib interrupts the pickle here, with raw bytes or, for objects, a pickle of their own.
        n_bytes, padded = joblib_size(target)
        if n_bytes is None:
            inner = _Machine(self.data, self.stream, self.steps_left, nested=True)
            target.contents, self.steps_left = inner.run(), inner.steps_left
        else:
            self.take(self.take(1)[0] if padded else 0)
            target.contents = self.take(n_bytes)


def _call(function: object, args: object) -> Record | Global:
    if not isinstance(args, tuple) or not isinstance(function, Global | Record):
        raise ValueError("it calls something that is not a function")
    match function, args:
        case Global(name), (Global(kind), *_) if name in _INDIRECT:
            return Record(kind, contents=args[2] if name.endswith("_reconstructor") and args[2:3] else None)
        case Global("dill._dill._load_type"), (name,):
            return named("builtins", "slice" if name == "SliceType" else name)
        case Global("dill._dill._get_attr"), (Record("dill._dill._import_module", (module, *_)), name):
            return named(module, name)
        case Global("numpy.core._ufunc_reconstruct" | "numpy._core._ufunc_reconstruct"), (module, name):
            return named(module, name)
        case Global(name), _:
            return Record(name, args)
        # cloudpickle and dill write out a class that cannot be imported, which is then the user's own.
        case Record(maker, (_, name, *_)), _ if maker.endswith(("_skeleton_class", "_create_type")):
            return Record(named("__main__", name).name, args)
    return Record("a computed call", args)


def _unquoted(line: bytes) -> bytes:
    quoted = line.rstrip(b"\r\n")
    if len(quoted) < 2 or quoted[0] != quoted[-1] or quoted[0] not in b"'\"":
        raise ValueError("a string is not closed")
    return bytes(codecs.escape_decode(quoted[1:-1])[0])


def _python2_string(data: bytes) -> str | memoryview:
    """Python 2 has one type for bytes and text. `Part` takes ASCII text for bytes, and UTF-8 for text."""
    return data.decode() if data.isascii() else memoryview(data)


def _contents(target: object, kind: type) -> Any:
    """The list or dict that takes an object's items."""
    if isinstance(target, Record):
        if target.contents is None:
            target.contents = kind()
        target = target.contents
    if not isinstance(target, kind):
        raise ValueError(f"it adds items to something that is not a {kind.__name__}")
    return target


def _set_items(target: object, items: list[Any]) -> object:
    _contents(target, dict).update(zip(map(as_key, items[::2]), items[1::2], strict=True))
    return target


def _append(target: object, items: list[Any]) -> None:
    _contents(target, list).extend(items)
