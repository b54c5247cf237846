"""Why a comparison could not finish. No message holds a credential."""

from typing import Any


class VerideltaError(Exception):
    """Any of them."""

    report: dict[str, Any] | None = None
    """The run report, if a run had started."""


class ConfigError(VerideltaError):
    """The configuration is invalid, or does not fit the tables."""


class ConnectorError(VerideltaError):
    """A side could not be reached or read, or an output could not be written."""


class DataIntegrityError(VerideltaError):
    """The data cannot be compared as it stands, such as when a key repeats."""


class InternalError(VerideltaError):
    """A fault in Veridelta itself."""
