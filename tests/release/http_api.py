"""The routes, their members and the error codes, from a running server."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any

from listing import line
from project import ENVIRONMENT, PROGRAM

Json = dict[str, Any]
OPENAPI = "/v1/openapi.json"
NOT_IN_OPENAPI = ["/", "/healthz", "/readyz", "/metrics", "/see", "/inc", "/list", "/sync", OPENAPI]


def lines() -> Iterator[str]:
    with server() as address:
        for path in NOT_IN_OPENAPI:
            # Some demand a query, so 400 also shows that a route exists.
            if get(address, path)[0] in (200, 400):
                yield line(f"GET {path}", "route")
        document = json.loads(get(address, OPENAPI)[1])
    schemas = document["components"]["schemas"]
    yield from (
        line(it, "error code") for it in schemas["Problem"]["properties"]["code"]["examples"]
    )
    yield from members("problem", schemas["Problem"], schemas, is_request=False)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield from route(f"{method.upper()} {path}", operation, schemas)


def route(name: str, operation: Json, schemas: Json) -> Iterator[str]:
    yield line(name, "route")
    for parameter in operation.get("parameters", []):
        place = f"{parameter['in']} {parameter['name']}"
        yield from members(f"{name} {place}", parameter["schema"], schemas, is_request=True)
        if parameter.get("required"):
            yield line(name, f"demands {place}")
    replies = {status: it for status, it in operation["responses"].items() if status != "default"}
    for part, body in {"body": operation.get("requestBody", {}), **replies}.items():
        for media, content in body.get("content", {}).items():
            yield line(name, f"{part} is {media}")
            yield from members(f"{name} {part}", content.get("schema", {}), schemas, part == "body")


def members(place: str, schema: Json, schemas: Json, is_request: bool) -> Iterator[str]:
    """A schema's name is no promise, so references are followed."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    types = schema.get("type", [])
    yield from (
        line(place, f"may be {it}") for it in ([types] if isinstance(types, str) else types)
    )
    yield from (line(place, f"may equal {it}") for it in schema.get("enum", []))
    for name in schema.get("required", []):
        yield line(place, f"{'demands' if is_request else 'always has'} {name}")
    inner = [(f"{place}.{name}", it) for name, it in schema.get("properties", {}).items()]
    inner += [(f"{place}[]", schema["items"])] if "items" in schema else []
    inner += [(place, it) for it in schema.get("allOf", [])]
    inner += [(place, it) for it in schema.get("dependentSchemas", {}).values()]
    inner += [(place + tag(it), it) for it in schema.get("oneOf", []) + schema.get("anyOf", [])]
    for inner_place, inner_schema in inner:
        yield from members(inner_place, inner_schema, schemas, is_request)


def tag(variant: Json) -> str:
    """The member that tells a variant from the others, such as `(op=counter_next)`."""
    properties = variant.get("properties", {}).items()
    own = [f"({name}={it['enum'][0]})" for name, it in properties if len(it.get("enum", [])) == 1]
    return "".join(own + [tag(part) for part in variant.get("allOf", [])])


@contextmanager
def server() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as home:
        command = [PROGRAM, "serve", "--port", "0", "--log-level", "error"]
        places = {"HOME": home, "TALLYMARK_CLAIM_DIR": home, "TALLYMARK_STORE": f"sqlite:{home}/db"}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT | places
        ) as process:
            try:
                assert process.stdout
                yield process.stdout.readline().strip().removeprefix("http://")
            finally:
                process.terminate()


def get(address: str, path: str) -> tuple[int, bytes]:
    with closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read()
