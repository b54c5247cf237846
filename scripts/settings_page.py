"""Writes docs/settings.md, from the schemas that the Rust types give and the examples in examples/settings.yaml."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples" / "settings.yaml"

Schema = dict[str, Any]

INTRODUCTION = """\
# Settings

<!-- `make schemas` writes this page. Change the comments on the Rust types, or examples/settings.yaml. -->

Every setting, with an example. [Configuration](configuration.md) explains the file that holds them, and the
[glossary](glossary.md) the terms. An example shows only what it adds to this file, or replaces in it:

```yaml
{base}```

A dot in a heading means nesting: `window.since` is `since` under `window`. A side's settings go under `source` or
`target`, and their headings start with the kind of side.
"""
BASE = """\
source: {path: old.csv}
target: {path: new.csv}
primary_keys: [id]
"""
TYPE_NAMES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "`true` or `false`"}
BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most"}


@dataclass
class Setting:
    name: str
    # Where it stands in a file. For a side's setting, that is under `source`.
    path: list[str]
    schema: Schema
    is_required: bool


@dataclass
class Section:
    title: str
    introduction: str
    settings: list[Setting]


@dataclass
class Example:
    """The top of examples/settings.yaml explains the fields."""

    text: str
    matches: dict[str, list[str | None]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    exit_code: int = 0
    only_validate: bool = False
    same_without: bool = False


def read_examples() -> dict[str, Example]:
    return {name: Example(**fields) for name, fields in yaml.safe_load(EXAMPLES.read_text()).items()}


def read_schema(name: str) -> Schema:
    """Gives the schema with each reference replaced by what it refers to."""
    document = json.loads((ROOT / "schema" / f"{name}.schema.json").read_text())

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        referred = document["$defs"][node["$ref"].removeprefix("#/$defs/")] if "$ref" in node else {}
        return {key: inline(value) for key, value in (referred | node).items()}

    return {key: inline(value) for key, value in document.items()}


def forms(schema: Schema) -> list[Schema]:
    """Gives the forms that a value may take, each with one type. Null is left out."""
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [form for choice in choices for form in forms(choice)]
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return [schema | {"type": name} for name in types if name != "null"]


def settings_of(mapping: Schema, keys: list[str], prefix: str, path: list[str]) -> Iterator[Setting]:
    """Gives these keys of a mapping, each followed by the settings that are nested in it."""
    for key in keys:
        schema = mapping["properties"][key]
        yield Setting(prefix + key, [*path, key], schema, key in mapping.get("required", []))
        if not path and key in ("source", "target", "rules", "comparisons"):
            continue
        for form in forms(schema):
            yield from settings_of(form, list(form.get("properties", {})), f"{prefix}{key}.", [*path, key])


def side_sections(side_schema: Schema) -> Iterator[Section]:
    """Gives a section for each type of side. What all SQL sides share stands once, in a section of its own."""
    sides = {side["properties"]["type"]["const"]: side for side in forms(side_schema)}
    sql_types = [name for name, side in sides.items() if "query" in side["properties"]]
    first_sql = sides[sql_types[0]]
    shared = [
        key
        for key, schema in first_sql["properties"].items()
        if all(sides[name]["properties"].get(key) == schema for name in sql_types)
    ]

    def section(name: str) -> Section:
        side = sides[name]
        left_out = ["type", *shared] if name in sql_types else ["type"]
        keys = [key for key in side["properties"] if key not in left_out]
        more = " It also takes the settings of [every SQL side](#every-sql-side)." if name in sql_types else ""
        settings = list(settings_of(side, keys, f"{name}.", ["source"]))
        return Section(f"Sides of type {name}", side["description"] + more, settings)

    yield from (section(name) for name in sides if name not in sql_types)
    introduction = f"These apply to the types {', '.join(f'`{name}`' for name in sql_types)}."
    yield Section("Every SQL side", introduction, list(settings_of(first_sql, shared, "sql.", ["source"])))
    yield from (section(name) for name in sql_types)


def read_sections() -> list[Section]:
    config = read_schema("veridelta")
    suite = read_schema("suite-config")
    rule = config["properties"]["rules"]["items"]
    suite_keys = [key for key in suite["properties"] if key not in config["properties"]]
    return [
        Section(
            "A comparison",
            "These stand at the top of the file.",
            list(settings_of(config, list(config["properties"]), "", [])),
        ),
        Section(
            "A rule",
            rule["description"] + " Its fields apply in the order of their [stages](rules.md#stages).",
            list(settings_of(rule, list(rule["properties"]), "rules.", ["rules"])),
        ),
        *side_sections(config["properties"]["source"]),
        Section(
            "A suite",
            "A [suite](nightly.md#suites) runs many comparisons. Its other settings are their defaults.",
            list(settings_of(suite, suite_keys, "", [])),
        ),
    ]


def describe_form(form: Schema) -> str:
    if "const" in form or "enum" in form:
        return " or ".join(f"`{value}`" for value in form.get("enum") or [form["const"]])
    if form["type"] == "array":
        return "list"
    if form["type"] == "object":
        return "mapping"
    bounds = [f"{words} {form[key]}" for key, words in BOUNDS.items() if key in form]
    return TYPE_NAMES[form["type"]] + (f" ({', '.join(bounds)})" if bounds else "")


def explained_choices(schema: Schema) -> Iterator[str]:
    for form in forms(schema):
        if "const" in form and "description" in form:
            yield f"- `{form['const']}`: {form['description']}"
        elif form["type"] == "array" and "items" in form:
            yield from explained_choices(form["items"])


def describe_value(value: str | None) -> str:
    return "NULL" if value is None else f'`"{value}"`' if value != value.strip() else f"`{value}`"


def paragraphs(setting: Setting, example: Example) -> Iterator[str]:
    facts = f"**Value:** {' or '.join(dict.fromkeys(map(describe_form, forms(setting.schema))))}."
    default = setting.schema.get("default")
    description = setting.schema.get("description") or sys.exit(f"The field for {setting.name} needs a doc comment.")
    if setting.is_required:
        facts += " **Required.**"
    elif default not in (None, "", [], {}) and "Default " not in description:
        facts += f" **Default:** `{default if isinstance(default, str) else json.dumps(default)}`."
    yield f"### `{setting.name}`"
    yield description
    if choices := list(explained_choices(setting.schema)):
        yield "\n".join(choices)
    yield facts
    yield f"```yaml\n{example.text.strip()}\n```"
    for source, target in example.matches.values():
        yield f"Then {describe_value(source)} in the source matches {describe_value(target)} in the target."


def mismatches(sections: list[Section], examples: dict[str, Example]) -> list[str]:
    """Names each setting that has no example, and each example that is for no setting."""
    names = [setting.name for section in sections for setting in section.settings]
    lacking = [f"The setting {name} has no example." for name in names if name not in examples]
    return lacking + [f"The example {name} is for no setting." for name in examples if name not in names]


def page(sections: list[Section], examples: dict[str, Example]) -> str:
    parts = [INTRODUCTION.format(base=BASE).strip()]
    parts.append(" · ".join(f"[{each.title}](#{each.title.lower().replace(' ', '-')})" for each in sections))
    for section in sections:
        parts += [f"## {section.title}", section.introduction]
        for setting in section.settings:
            parts += paragraphs(setting, examples[setting.name])
    return "\n\n".join(parts) + "\n"


def main() -> None:
    sections = read_sections()
    examples = read_examples()
    if faults := mismatches(sections, examples):
        sys.exit("\n".join([*faults, "Mend examples/settings.yaml."]))
    (ROOT / "docs" / "settings.md").write_text(page(sections, examples))


if __name__ == "__main__":
    main()
