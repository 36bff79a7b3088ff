"""The errors that infobound raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input, or input past a stated limit. It is a ``ValueError``, and its message names the cause.

    Examples
    --------
    >>> import infobound as ib
    >>> try:
    ...     ib.plugin_entropy([3, -1])
    ... except ib.InputError as error:
    ...     print(error)
    weights has a negative entry.
    """


class NotCertifiedError(RuntimeError):
    """An encoder was asked of a result that has none.

    Either nothing was certified, and the message says why, or the result is a menu from which no candidate
    has been chosen yet.

    Examples
    --------
    >>> import infobound as ib
    >>> result = ib.select({"small": ib.Scores([1, 0] * 250)}, floor=0.9)
    >>> try:
    ...     result.winner()
    ... except ib.NotCertifiedError as error:
    ...     print(error)
    Nothing certified...
    """


class MissingExtraError(ImportError):
    """An optional dependency is not installed. It is an ``ImportError``, and names the extra to install.

    Examples
    --------
    >>> import infobound as ib
    >>> try:
    ...     train = ib.neural.variational_ib
    ... except ib.MissingExtraError:  # without PyTorch
    ...     train = None
    """


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an install hint."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of infobound.'
        ) from error
