"""Exceptions that stop a comparison or one of its runs."""

from collections.abc import Sequence

from migrate.files.file_findings import FileFinding


class CompareError(Exception):
    """A fatal error that the user must correct. `findings` locate it, if possible."""

    def __init__(self, message: str, findings: Sequence[FileFinding] = ()) -> None:
        super().__init__(message)
        self.findings = findings


class UnboundedCostError(Exception):
    """A request's cost has no upper bound. The message names the content that causes this."""


class HaltedError(Exception):
    """The command stopped early. Running the same command again resumes it."""


class ServiceError(Exception):
    """A service failure of one run, which is not scored against its mode."""


class RejectedError(ServiceError):
    """The API rejected a request for its content, and would reject it again."""
