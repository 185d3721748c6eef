"""Reads the OpenAPI document into what the reference shows: subjects, routes and flat fields."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Node = Mapping[str, Any]

JSON = "application/json"

# Keywords for the least and the most, and what they count.
_LIMITS = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " items"),
)


class Field(NamedTuple):
    name: str  # with the path to it, as in `items[].symbol`
    kind: str
    is_required: bool
    description: str
    choices: list[str]
    limits: str
    place: str = ""  # of a parameter: path, query or header


class Content(NamedTuple):
    media_type: str
    kind: str
    limits: str
    fields: list[Field]
    name: str  # of its schema, or of that of its items


class Reply(NamedTuple):
    status: int
    description: str
    contents: list[Content]


class Route(NamedTuple):
    method: str
    path: str
    summary: str
    description: str
    scopes: list[str] | None  # None if it needs no token
    parameters: list[Field]
    bodies: list[Content]
    replies: list[Reply]
    errors: list[Reply]

    @property
    def anchor(self) -> str:
        return "-".join(re.findall(r"\w+", f"{self.method} {self.path}".lower()))


class Subject(NamedTuple):
    name: str
    description: str
    routes: list[Route]


class Outline:
    def __init__(self, document: Node) -> None:
        self._document = document
        self.info = document["info"]
        self.subjects = [
            Subject(tag["name"], tag.get("description", ""), list(self._routes(tag["name"])))
            for tag in document["tags"]
        ]
        self.routes = [route for subject in self.subjects for route in subject.routes]
        by_status = {error.status: error for route in self.routes for error in route.errors}
        self.errors = [by_status[status] for status in sorted(by_status)]

    def _routes(self, tag: str) -> Iterator[Route]:
        for path, item in self._document["paths"].items():
            for method, operation in item.items():
                if method != "parameters" and tag in operation["tags"]:
                    yield self._route(method, path, operation, item.get("parameters", []))

    def _route(self, method: str, path: str, operation: Node, shared: list[Node]) -> Route:
        security = operation.get("security", self._document["security"])
        parameters = [
            self._field(p["name"], {**p, **p["schema"]}, p.get("required", False), p["in"])
            for p in shared + operation.get("parameters", [])
        ]
        replies = sorted(
            Reply(int(status), self._follow(reply)["description"], self._contents(reply))
            for status, reply in operation["responses"].items()
        )
        return Route(
            method.upper(),
            path,
            operation.get("summary", ""),
            operation.get("description", ""),
            security[0]["token"] if security else None,
            sorted(parameters, key=lambda field: not field.is_required),
            self._contents(operation.get("requestBody", {})),
            replies=[reply for reply in replies if reply.status < 400],
            errors=[reply for reply in replies if reply.status >= 400],
        )

    def _contents(self, holder: Node) -> list[Content]:
        contents = []
        for media_type, content in self._follow(holder).get("content", {}).items():
            schema = content["schema"]
            each = schema.get("items", schema)
            fields, name = list(self._fields(each, "")), each.get("$ref", "").rpartition("/")[2]
            contents.append(Content(media_type, self._kind(schema), _limits(schema), fields, name))
        return contents

    def _fields(self, schema: Node, path: str) -> Iterator[Field]:
        for form in self._forms(schema):
            if "items" in form:
                yield from self._fields(form["items"], f"{path}[]")
            for name, inner in form.get("properties", {}).items():
                full = f"{path}.{name}" if path else name
                yield self._field(full, inner, name in form.get("required", ()))
                yield from self._fields(inner, full)

    def _field(self, name: str, schema: Node, is_required: bool, place: str = "") -> Field:
        choices = [str(choice) for choice in schema.get("enum", ()) if choice is not None]
        description = schema.get("description", "")
        return Field(
            name, self._kind(schema), is_required, description, choices, _limits(schema), place
        )

    def _kind(self, schema: Node) -> str:
        kinds = []
        for form in self._forms(schema):
            given = form.get("type", "any")
            for kind in [given] if isinstance(given, str) else given:
                if kind == "array":
                    kinds.append(f"array of {self._kind(form['items'])}s")
                elif kind in ("string", "number"):
                    kinds.append(form.get("format", kind))
                else:
                    kinds.append(kind)
        return " or ".join(dict.fromkeys(kinds))

    def _forms(self, schema: Node) -> list[Node]:
        return [self._follow(form) for form in schema.get("anyOf", [schema])]

    def _follow(self, node: Node) -> Node:
        if "$ref" not in node:
            return node
        *_, section, name = node["$ref"].split("/")
        found: Node = self._document["components"][section][name]
        return found


def _limits(schema: Node) -> str:
    sentences = []
    for least, most, unit in _LIMITS:
        if most in schema:
            start = f"{schema[least]:,} to" if least in schema else "Up to"
            sentences.append(f"{start} {schema[most]:,}{unit}.")
    if "default" in schema:
        sentences.append(f"By default, `{schema['default']}`.")
    return " ".join(sentences)
