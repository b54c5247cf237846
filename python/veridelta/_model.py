"""What the package's data classes share."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from veridelta._text import from_yaml, to_text

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(frozen=True)
class Model:
    """Has the methods of a Pydantic model that programs use most."""

    def model_dump(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def model_dump_json(self, *, indent: int | None = None) -> str:
        values = json.loads(to_text(self.model_dump()))
        return json.dumps(values, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))

    def model_copy(self, *, update: Mapping[str, Any] | None = None) -> Self:
        return dataclasses.replace(self, **(update or {}))

    @classmethod
    def _from_yaml(cls, node: Mapping[str, Any], **parts: Any) -> Self:
        annotations = {field.name: str(field.type) for field in dataclasses.fields(cls)}
        values = {name: from_yaml(value, annotations[name]) for name, value in node.items() if value is not None}
        return cls(**values, **parts)
