"""The errors that backends have in common."""

from sessionstore.contract.errors import FailedPreconditionError, UnavailableError


class ThrottledError(UnavailableError):
    """The service declined a request because it is busy."""


class MissingSchemaError(FailedPreconditionError):
    """A folder, table or container has not been created."""


def missing(what: str) -> MissingSchemaError:
    """Say that `what` does not exist, and how to create it."""
    return MissingSchemaError(
        f"{what} does not exist: check the name, or create it with create_if_not_exists=True "
        "or `sessionstore init`"
    )


def other_shape(what: str, detail: str, option: str) -> FailedPreconditionError:
    """Say that something else made `what`, and which option chooses another."""
    return FailedPreconditionError(
        f"{what} has another shape than sessionstore's ({detail}): choose another {option}"
    )
