"""Attributes that are worked out when they are first read."""

import functools
from typing import TYPE_CHECKING, TypeVar

_T_co = TypeVar("_T_co", covariant=True)


class cached_property(functools.cached_property[_T_co]):
    """Without the lock of Python 3.11, which takes a twentieth of the time to link a small kernel."""

    if not TYPE_CHECKING:

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = self.func(instance)
            setattr(instance, self.attrname, value)
            return value
