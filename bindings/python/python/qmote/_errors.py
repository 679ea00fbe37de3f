"""The exceptions. An unreadable file raises `OSError`, and a lack of memory `MemoryError`."""


class Error(Exception):
    """The base of qmote's exceptions. The message names the cause and the remedy."""


class ModelError(Error):
    """The model is damaged, too large, or needs something that qmote lacks."""


class OptionError(Error, ValueError):
    """An option or the samples are malformed, do not fit the model, or leave a size open."""


class InputError(Error, ValueError):
    """An input is missing, or has a name, a type, a shape or values that the model refuses."""
