"""Checking what a program passes to `evaluate` and `train`, against their annotations."""

import inspect
import reprlib
from collections.abc import Callable
from functools import wraps
from typing import get_type_hints

from pydantic import TypeAdapter, ValidationError

from kinodex.errors import KinodexError


def checks_arguments[**Arguments, Returned](function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """A wrong type or value is named at once, rather than failing somewhere after hours of work."""

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        hints = get_type_hints(function, include_extras=True)
        given = inspect.signature(function).bind(*args, **kwargs)
        for name, value in given.arguments.items():
            try:
                given.arguments[name] = TypeAdapter(hints[name]).validate_python(value)
            except ValidationError as error:
                wanted = "Give a path" if "PathLike" in str(hints[name]) else error.errors()[0]["msg"]
                raise KinodexError(
                    f"{function.__name__}() cannot take {name}={reprlib.repr(value)}. {wanted}."
                ) from None
        return function(*given.args, **given.kwargs)

    return checked
