"""Every error that a reference store raises."""


class SessionStoreError(Exception):
    """The base of all the errors here."""


class InvalidArgumentError(SessionStoreError):
    """An argument is wrong, whatever the store holds."""


class FailedPreconditionError(SessionStoreError):
    """The call is well formed, but what is stored, or the backend's set-up, forbids it."""


class ConflictError(SessionStoreError):
    """The write lost a race. Nothing was written."""


class UnavailableError(SessionStoreError):
    """The backend could not be reached. `may_have_landed` says whether a write may have applied."""

    def __init__(self, message: str = "", may_have_landed: bool = False) -> None:
        super().__init__(message, may_have_landed)
        self.message = message
        self.may_have_landed = may_have_landed

    def __str__(self) -> str:
        outcome = "the write may have landed" if self.may_have_landed else "nothing was written"
        return f"{self.message} ({outcome})"


class CorruptDataError(SessionStoreError):
    """A stored record is damaged or missing."""


class LimitExceededError(SessionStoreError):
    """The input is past a stated limit."""


class MissingExtraError(SessionStoreError, ImportError):
    """A backend or adapter needs a package that is not installed."""

    @classmethod
    def of(cls, extra: str, cause: ImportError) -> "MissingExtraError":
        """Name the missing module and the extra that brings it."""
        return cls(
            f"{cause.name or cause} is not installed: add the {extra!r} extra, "
            f'with pip install ".[{extra}]" in a checkout of sessionstore'
        )
