"""The one error type for mistakes that the user can put right."""


class InputError(ValueError):
    """Bad data, settings or paths. The command line prints it and exits with status 2."""


def first_line(error: Exception) -> str:
    """As much of a library's error as belongs in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
