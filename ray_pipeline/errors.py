"""Errors whose message is meant for the user, and the exit status each one gives."""


class VorbaError(Exception):
    """A job failed. The message names the cause and, where there is one, the remedy."""

    exit_status = 1


class UsageError(VorbaError):
    """A call, a setting or a table that the user supplied is wrong."""

    exit_status = 2


def explained(error: BaseException) -> str:
    """Vorba's own errors need no name, while a library's may have little else."""
    return str(error) if isinstance(error, VorbaError) else f"{type(error).__name__}: {error}"
