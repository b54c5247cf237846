"""A result's counts as OpenTelemetry metrics. `config_path`, `source` and `target` name the comparison."""

from os import PathLike
from pathlib import Path

from veridelta import _native
from veridelta.config import DiffConfig
from veridelta.result import DiffResult
from veridelta.sides import SourceRef


def render_otlp_metrics(
    result: DiffResult,
    *,
    config_path: str | PathLike[str] | None = None,
    source: SourceRef | None = None,
    target: SourceRef | None = None,
) -> str:
    """One line, in OTLP's JSON encoding."""
    return result._outcome.otlp(DiffConfig(primary_keys=result.primary_keys)._text(source, target), config_path)


def write_otlp_metrics(
    result: DiffResult,
    path: str | PathLike[str],
    *,
    config_path: str | PathLike[str] | None = None,
    source: SourceRef | None = None,
    target: SourceRef | None = None,
) -> Path:
    _native.write_file(path, render_otlp_metrics(result, config_path=config_path, source=source, target=target) + "\n")
    return Path(path)


def send_otlp_metrics(
    result: DiffResult,
    *,
    config_path: str | PathLike[str] | None = None,
    source: SourceRef | None = None,
    target: SourceRef | None = None,
) -> str:
    """Posts them to the endpoint that the OTEL_EXPORTER_OTLP_* variables name, and returns it."""
    return _native.send_otlp(render_otlp_metrics(result, config_path=config_path, source=source, target=target))
