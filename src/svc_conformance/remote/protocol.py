"""Messages between the suite and a subject: plain data and arrays, across NumPy versions."""

import pickle
from typing import IO, Any

import numpy as np

READY_LINE = b"the subject is ready\n"


def reduce_array(array: Any) -> Any:
    """Return a `__reduce__` tuple for `array` that any NumPy version can unpickle.

    `ndarray.__reduce__` refers to private modules, which differ between NumPy versions.
    """
    return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


class PortablePickler(pickle.Pickler):
    dispatch_table = {np.ndarray: reduce_array}  # noqa: RUF012


def send_message(stream: IO[bytes], message: Any) -> None:
    PortablePickler(stream, protocol=4).dump(message)
    stream.flush()


def receive_message(stream: IO[bytes]) -> Any:
    return pickle.load(stream)
