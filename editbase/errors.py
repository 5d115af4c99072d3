"""The one kind of error that commands show as a line, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Something the user can put right. The message is one line that names the cause."""


class Unannotated(UserError):
    """The data lacks the kind of annotation that was asked of it."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`: it lists them, and points at the likeliest."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UserError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")


def one_line(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}".splitlines()[0]
