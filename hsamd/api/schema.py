"""`schema`: the JSON Schema of metadata with V3 keys, derived from the models."""

from typing import Any

from hsamd.schemas.metadata.keys import V2_ONLY
from hsamd.schemas.metadata.models import Metadata


def schema() -> dict[str, Any]:
    """It accepts unfinished metadata, as the models do; `x-required-in-note` marks what a finished note needs."""
    schema = Metadata.model_json_schema()
    for definition in (schema, *schema["$defs"].values()):
        properties = definition.get("properties", {})
        for key in list(properties):
            if key.startswith(V2_ONLY):
                del properties[key]
            else:
                properties[key] = _never_null(properties[key])
    schema["$defs"]["Access"]["enum"].remove("default")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _never_null(member: dict[str, Any]) -> dict[str, Any]:
    """None stands for an absent key in the models, and is no value in a document."""
    kept = {name: value for name, value in member.items() if name not in ("anyOf", "default", "title")}
    choices = [choice for choice in member.get("anyOf", []) if choice != {"type": "null"}]
    return kept | ({"anyOf": choices} if len(choices) > 1 else choices[0] if choices else {})
