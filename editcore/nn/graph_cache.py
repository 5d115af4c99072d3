"""Traced graphs on disk, so that a new process need not trace them again. They hold no weights."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow import Tensor
from tensorflow.core.framework.attr_value_pb2 import NameAttrList
from tensorflow.core.framework.function_pb2 import FunctionDef, FunctionDefLibrary
from tensorflow.python.eager import context
from tensorflow.python.ops import script_ops

from editbase.cache import cache_draft
from editbase.errors import UserError

_VARIABLES = "_variables"


class StoredGraph:
    """A graph's functions, with the outermost last. It takes and gives flat lists of tensors."""

    def __init__(self, library: FunctionDefLibrary) -> None:
        runtime, outermost = context.context(), library.function[-1]
        for function in library.function:
            if not runtime.has_function(function.signature.name):
                runtime.add_function_def(function)
        self._name, self._places = outermost.signature.name, list(outermost.attr[_VARIABLES].list.i)
        self._dtypes = [output.type for output in outermost.signature.output_arg]

    @classmethod
    def read(cls, file: Path) -> StoredGraph | None:
        try:
            library = FunctionDefLibrary.FromString(file.read_bytes())
        except OSError, DecodeError:
            return None
        return cls(library) if library.function and _VARIABLES in library.function[-1].attr else None

    @classmethod
    def write(
        cls, file: Path, traced: tf.types.experimental.ConcreteFunction, handles: Sequence[Tensor]
    ) -> StoredGraph:
        """`traced` may read only the variables with these `handles`."""
        library = traced.graph.as_graph_def().library
        library.function.append(traced.function_def)
        places = {id(handle): place for place, handle in enumerate(handles)}
        library.function[-1].attr[_VARIABLES].list.i[:] = [places[id(handle)] for handle in traced.captured_inputs]
        _rename(library.function, hashlib.sha256(library.SerializeToString()).hexdigest()[:16])
        with suppress(UserError), cache_draft(file) as draft:  # editing needs no place to write
            draft.write_bytes(library.SerializeToString())
        return cls(library)

    def __call__(self, inputs: Sequence[Tensor], handles: Sequence[Tensor], config: bytes) -> list[Tensor]:
        """`handles` are those of variables like the ones that it was written with."""
        arguments = [*inputs, *(handles[place] for place in self._places)]
        return tf.raw_ops.StatefulPartitionedCall(args=arguments, Tout=self._dtypes, f=self._name, config_proto=config)


def named_numpy_function(function: Callable[..., Any]) -> Callable[[list[Tensor], list[tf.DType]], list[Tensor]]:
    """A stateless `tf.numpy_function` that a stored graph can call: by its name, not by a number of this process."""
    name = f"{function.__module__}.{function.__name__}"
    script_ops._py_funcs._funcs[name] = function  # which holds it weakly

    @wraps(function, updated=())
    def call(inputs: list[Tensor], dtypes: list[tf.DType]) -> list[Tensor]:
        return tf.raw_ops.PyFuncStateless(input=inputs, token=name, Tout=dtypes)

    return call


def _rename(functions: Sequence[FunctionDef], tag: str) -> None:
    """Each process numbers its functions from 0, so a stored one's name could be taken by then."""
    for function in functions:
        for named in (function.signature, *_callees(function)):
            named.name += f"_{tag}"


def _callees(function: FunctionDef) -> Iterator[NameAttrList]:
    for node in function.node_def:
        for value in node.attr.values():
            yield from [value.func] if value.HasField("func") else value.list.func
