"""The one exception that the command line turns into a message instead of a traceback."""


class UserError(ValueError):
    """A mistake in an input, a setting or a folder that the user can put right."""
