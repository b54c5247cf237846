"""A result as HTML or Markdown. A file is written whole or not at all."""

from os import PathLike
from pathlib import Path

from veridelta import _native
from veridelta.exceptions import ConfigError
from veridelta.result import DiffResult


def render_html(result: DiffResult, *, max_rows: int = 1000) -> str:
    """One page that opens offline, with up to `max_rows` rows in each table."""
    return result._outcome.html(_checked(max_rows))


def write_html(result: DiffResult, path: str | PathLike[str], *, max_rows: int = 1000) -> Path:
    _native.write_file(path, render_html(result, max_rows=max_rows))
    return Path(path)


def render_markdown(result: DiffResult, *, max_rows: int = 0) -> str:
    """The summary for a pull request, with up to `max_rows` changed values."""
    return result._outcome.markdown(_checked(max_rows))


def write_markdown(result: DiffResult, path: str | PathLike[str], *, max_rows: int = 0) -> Path:
    _native.write_file(path, render_markdown(result, max_rows=max_rows))
    return Path(path)


def _checked(max_rows: int) -> int:
    if max_rows < 0:
        raise ConfigError("`max_rows` must be zero or more.")
    return max_rows
