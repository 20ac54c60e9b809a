"""The one error type for mistakes that the user can put right."""


class InputError(ValueError):
    """Bad data, settings or paths. The command line prints it and exits with status 2."""
