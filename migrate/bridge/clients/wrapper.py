"""The base class of the objects that substitute for a client or one of its resources."""

from typing import Any


class Wrapper:
    """A proxy object that delegates every attribute not in `overrides` to `wrapped`."""

    def __init__(self, wrapped: Any, **overrides: Any) -> None:
        self._wrapped = wrapped
        vars(self).update(overrides)

    def __getattr__(self, name: str) -> Any:
        # `_wrapped` is unset during `copy.copy`, where `self._wrapped` would recurse.
        return getattr(super().__getattribute__("_wrapped"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or name in vars(self) or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self._wrapped, name, value)
