"""The errors users are meant to see."""


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the file and line."""


class RefusedError(InputError):
    """A request that the provider would reject, with the HTTP status it would answer."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
