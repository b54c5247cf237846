"""Where a side's rows are. The fields are the keys of a side in a configuration file."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal, TypeAlias

from veridelta._model import Model


@dataclass(frozen=True, kw_only=True)
class _Side(Model):
    where: str | None = None
    computed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SourceConfig(_Side):
    """Files: CSV, Parquet, JSON, Arrow, Avro, ORC or Excel."""

    type: Literal["file"] = "file"
    # A URL or an option can hold a credential.
    path: str | PathLike[str] = field(repr=False)
    format: str | None = None
    options: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class _Lake(_Side):
    storage_options: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class DeltaLakeConfig(_Lake):
    type: Literal["delta"] = "delta"
    table_uri: str | PathLike[str] = field(repr=False)
    version: int | None = None


@dataclass(frozen=True, kw_only=True)
class IcebergConfig(_Lake):
    type: Literal["iceberg"] = "iceberg"
    table_uri: str | PathLike[str] | None = field(default=None, repr=False)
    catalog: dict[str, str] | None = field(default=None, repr=False)
    table: str | None = None
    snapshot_id: int | None = None


@dataclass(frozen=True, kw_only=True)
class _Sql(_Side):
    table: str | None = None
    query: str | None = None
    pushdown: bool | None = None
    restricted_rows: Literal["error", "allow"] | None = None
    unmasked_columns: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class DatabaseConfig(_Sql):
    """Postgres, Redshift, MySQL, MariaDB, SQL Server, SQLite, Trino or ClickHouse."""

    type: Literal["database"] = "database"
    uri: str = field(repr=False)
    password: str | None = field(default=None, repr=False)
    access_token: str | None = field(default=None, repr=False)
    access_token_path: str | PathLike[str] | None = None
    partition_on: str | None = None
    partitions: int | None = None


@dataclass(frozen=True, kw_only=True)
class DuckDBConfig(_Sql):
    type: Literal["duckdb"] = "duckdb"
    database: str | PathLike[str] = field(repr=False)
    motherduck_token: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class SnowflakeConfig(_Sql):
    type: Literal["snowflake"] = "snowflake"
    connection_name: str | None = None
    account: str | None = None
    user: str | None = None
    warehouse: str | None = None
    database: str | None = None
    schema_name: str | None = None
    role: str | None = None
    authenticator: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    token_file_path: str | PathLike[str] | None = None
    private_key_path: str | PathLike[str] | None = None
    private_key: str | None = field(default=None, repr=False)
    private_key_passphrase: str | None = field(default=None, repr=False)
    oauth_client_id: str | None = None
    oauth_client_secret: str | None = field(default=None, repr=False)
    oauth_token_request_url: str | None = None
    oauth_scope: str | None = None
    endpoint: str | None = None


@dataclass(frozen=True, kw_only=True)
class BigQueryConfig(_Sql):
    type: Literal["bigquery"] = "bigquery"
    project: str
    dataset: str | None = None
    location: str | None = None
    credentials_path: str | PathLike[str] | None = None
    access_token: str | None = field(default=None, repr=False)
    access_token_path: str | PathLike[str] | None = None
    impersonate_service_account: str | None = None
    maximum_bytes_billed: int | None = None
    endpoint: str | None = None


@dataclass(frozen=True, kw_only=True)
class DatabricksConfig(_Sql):
    type: Literal["databricks"] = "databricks"
    profile: str | None = None
    server_hostname: str | None = None
    http_path: str | None = None
    access_token: str | None = field(default=None, repr=False)
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    catalog: str | None = None
    schema_name: str | None = None
    endpoint: str | None = None


SourceRef: TypeAlias = (
    SourceConfig
    | DeltaLakeConfig
    | IcebergConfig
    | DatabaseConfig
    | DuckDBConfig
    | SnowflakeConfig
    | BigQueryConfig
    | DatabricksConfig
)
