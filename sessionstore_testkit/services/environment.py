"""Environment variables that last as long as a service, and reach child processes."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_lock = threading.Lock()
_layers: dict[object, Mapping[str, str | None]] = {}
_original: dict[str, str | None] = {}


@contextmanager
def overlay(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables, or unset those given as None. Overlays may end in any order."""
    token = object()
    with _lock:
        for name in variables:
            _original.setdefault(name, os.environ.get(name))
        _layers[token] = variables
        _apply(variables)
    try:
        yield
    finally:
        with _lock:
            del _layers[token]
            for name in variables:
                others = [layer[name] for layer in _layers.values() if name in layer]
                _apply({name: others[-1] if others else _original.pop(name)})


def _apply(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
