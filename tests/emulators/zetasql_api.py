"""Usage: zetasql_api.py PORT. BigQuery's query jobs, over Google's own implementation of GoogleSQL."""

import base64
import functools
import sys
import threading

from json_server import serve
from zetasql.api import CatalogBuilder
from zetasql.core.exceptions import ZetaSQLError
from zetasql.core.local_service import ZetaSqlLocalService
from zetasql.types import (
    AnalyzerOptions,
    LanguageFeature,
    LanguageOptions,
    ProductMode,
    TypeKind,
    ZetaSQLBuiltinFunctionOptions,
)

LEGACY_NAMES = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}

language = LanguageOptions.maximum_features()
language.product_mode = ProductMode.PRODUCT_EXTERNAL
language.enabled_language_features += [
    LanguageFeature.FEATURE_ANNOTATION_FRAMEWORK,
    LanguageFeature.FEATURE_COLLATION_SUPPORT,
]
options = AnalyzerOptions(language_options=language)
functions = ZetaSQLBuiltinFunctionOptions(language_options=language)
service = ZetaSqlLocalService.get_instance()
catalog = service.register_catalog(simple_catalog=CatalogBuilder("empty").with_builtin_functions(functions).build())
one_at_a_time = threading.Lock()
pages = {}


def field(name, kind):
    if kind.type_kind == TypeKind.TYPE_ARRAY:
        return {**field(name, kind.array_type.element_type), "mode": "REPEATED"}
    own = TypeKind(kind.type_kind).name.removeprefix("TYPE_")
    return {"name": name, "type": LEGACY_NAMES.get(own, own)}


def cell(value):
    text = value.string_value if value.bytes_value is None else base64.b64encode(value.bytes_value).decode()
    return {"v": text if value.double_value is None else repr(value.double_value)}


# There are no tables, so a statement's answer never changes.
@functools.cache
def run(sql, is_dry_run):
    prepared = service.prepare_query(sql=sql, options=options, registered_catalog_id=catalog.registered_id).prepared
    service.unprepare_query(prepared_query_id=prepared.prepared_query_id)
    fields = [field(column.name, column.type) for column in prepared.columns]
    rows = []
    if not is_dry_run and not sql.endswith("LIMIT 0"):
        # The engine spells the values, but for those that the API sends in another form.
        forms = [("{}" if own["type"] in ("FLOAT", "BYTES") else "CAST({} AS STRING)", own["name"]) for own in fields]
        whole = f"SELECT {', '.join(form.format(name) for form, name in forms)} FROM ({sql})"
        result = service.evaluate_query(sql=whole, options=options, registered_catalog_id=catalog.registered_id)
        table = result.content.table_data
        rows = [{"f": [cell(value) for value in row.cell]} for row in (table.row if table else [])]
    return {"jobComplete": True, "schema": {"fields": fields}, "totalRows": str(len(rows)), "rows": rows}


def answer(path, _query, _headers, body):
    match path[4:]:
        case ["jobs"]:
            job, configuration = body["jobReference"], body["configuration"]
            status = {"state": "DONE"}
            try:
                with one_at_a_time:
                    pages[job["jobId"]] = run(configuration["query"]["query"], configuration.get("dryRun"))
            except ZetaSQLError as error:
                status["errorResult"] = {"reason": "invalidQuery", "message": str(error)}
            return 200, {"jobReference": job, "status": status}
        case ["queries", job]:
            return 200, pages.pop(job)
    return 404, {}


serve(int(sys.argv[1]), answer)
