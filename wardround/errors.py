"""The errors that users can cause or mend. Each message names the cause, and no interface shows a traceback for one."""

from typing import ClassVar


class WardroundError(Exception):
    """Each kind states once how it travels: its HTTP status, and the name of its gRPC status code."""

    http_status: ClassVar[int] = 400
    grpc_code: ClassVar[str] = "INVALID_ARGUMENT"


class InputError(WardroundError):
    """A file, row, request or option cannot be read."""


class TooLargeError(InputError):
    """An input is past a stated limit."""

    http_status = 413


class DatasetError(WardroundError):
    """A dataset does not fit a study."""


class StudyError(WardroundError):
    """A study is not valid, or cannot go on."""


class BundleError(WardroundError):
    """A bundle is damaged, altered or not trusted."""


class UnauthenticatedError(WardroundError):
    """The caller has not shown who it is."""

    http_status = 401
    grpc_code = "UNAUTHENTICATED"


class ForbiddenError(WardroundError):
    """The caller's role, key or policy does not allow this."""

    http_status = 403
    grpc_code = "PERMISSION_DENIED"


class NotFoundError(WardroundError):
    """The thing named does not exist."""

    http_status = 404
    grpc_code = "NOT_FOUND"


class RefusedError(WardroundError):
    """The request is well formed, but the present state rules it out."""

    http_status = 409
    grpc_code = "FAILED_PRECONDITION"


class UnavailableError(WardroundError):
    """Something needed cannot be reached now."""

    http_status = 503
    grpc_code = "UNAVAILABLE"
