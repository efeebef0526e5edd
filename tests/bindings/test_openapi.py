"""The OpenAPI document of a running server: the clients that it gives, and whether it is true."""

import json
import os
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from conftest import BUILD, ROOT, run
from jsonschema import Draft202012Validator

PROGRAMS = Path(__file__).parent / "clients"
NODE_MODULES = os.environ["TALLYMARK_TEST_NODE_MODULES"]
SALE = """available 10
open
completed INV-0001
completed INV-0001
sold 2
available 8
too_few_available 8
receipt 1
"""
ITEM = {"name": "seats", "units": 1}


class Api:
    def __init__(self, url):
        self.url, self.client = url, httpx.Client(base_url=url, trust_env=False)
        self.document = self.client.get("/v1/openapi.json").json()

    def faults(self, value, schema):
        validator = Draft202012Validator({**schema, "components": self.document["components"]})
        return [fault.message for fault in validator.iter_errors(value)]

    def send(self, route, body=None, **options):
        """Gives whether the document allows the body, and the reply, which must fit its schema."""
        method, path = route.split()
        operation = self.document["paths"][path][method.lower()]
        filled = path.format(name="seats", key="order", serial="kiosk")
        reply = self.client.request(method, filled, json=body, **options)
        described = operation["responses"]["200" if reply.is_success else "default"]["content"]
        schema = described[reply.headers["content-type"]]["schema"]
        is_lines = path == "/v1/snapshot"
        for value in map(json.loads, reply.text.splitlines()) if is_lines else [reply.json()]:
            assert self.faults(value, schema) == [], route
            assert self.undescribed(value, schema) == [], route
        if body is None:
            return True, reply
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        return not self.faults(body, schema), reply

    def undescribed(self, value, schema):
        schema = schema.get("oneOf", [schema])[-1]
        name = schema.get("$ref", "").rpartition("/")[2]
        schema = self.document["components"]["schemas"].get(name, schema)
        if isinstance(value, list):
            return [it for item in value for it in self.undescribed(item, schema["items"])]
        if not isinstance(value, dict) or "properties" not in schema:
            return []
        known = schema["properties"]
        inner = (self.undescribed(value[name], known[name]) for name in value if name in known)
        return [name for name in value if name not in known] + sum(inner, [])


def documented(generator):
    """The arguments that the manual gives it."""
    return re.search(f"`{generator} (.+?)`", (ROOT / "docs/http-api.md").read_text())[1].split()


@pytest.fixture
def api(serve):
    port = serve(BUILD / "tallymark", "serve", "--port", "PORT", "--log-level", "error")
    api = Api(f"http://127.0.0.1:{port}")
    Path("openapi.json").write_text(json.dumps(api.document))
    with closing(api.client):
        yield api


def test_a_generated_python_client_makes_a_sale(api):
    # It need not format what it writes, or warn that it cannot read a snapshot's lines.
    config = {"post_hooks": [], "content_type_overrides": {"application/x-ndjson": "text/plain"}}
    Path("config.json").write_text(json.dumps(config))
    options = documented("openapi-python-client") + ["--config=config.json", "--fail-on-warning"]
    run(sys.executable, "-m", "openapi_python_client", *options)
    program = shutil.copy(PROGRAMS / "sale.py", ".")
    run(sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", program)
    assert run(sys.executable, program, api.url) == SALE


def test_a_generated_typescript_client_makes_a_sale(api):
    Path("node_modules").symlink_to(NODE_MODULES)
    run("node_modules/.bin/openapi-typescript", *documented("npx openapi-typescript"))
    options = "--strict --skipLibCheck --module nodenext --target es2022"
    run("node_modules/.bin/tsc", *options.split(), shutil.copy(PROGRAMS / "sale.mts", "."))
    program = f"import('./sale.mjs').then(it => it.sell('{api.url}'))"
    assert run("node", "--eval", program, env=os.environ | {"NO_COLOR": "1"}) == SALE


def test_no_two_names_collide_in_a_client(api):
    names = [it["operationId"] for route in api.document["paths"].values() for it in route.values()]
    # Go's constructor of an `Item` is `NewItem`.
    names += [prefix + it for it in api.document["components"]["schemas"] for prefix in ("", "New")]
    assert sorted(names) == sorted(set(names))


def test_every_schema_is_flat(api):
    def nested(value):
        if isinstance(value, list):
            return any(map(nested, value))
        if not isinstance(value, dict):
            return False
        choices = [it for it in value.get("oneOf", []) if it != {"type": "null"}]
        inner = [it for keyword, it in value.items() if keyword != "dependentSchemas"]
        return len(choices) > 1 or "allOf" in value or "anyOf" in value or nested(inner)

    named = api.document["components"]["schemas"] | api.document["paths"]
    assert [name for name, it in named.items() if nested(it)] == []


def test_each_reply_has_just_what_its_schema_says(api):
    reads = [("counter_get", "seats"), ("stock_get", "none"), ("key_get", "number")]
    number = {"op": "number_next", "name": "{YYYY}-{N}"}
    changes = [
        ("POST /v1/counters/{name}/next", {"step": "-5"}),
        ("PUT /v1/stocks/{name}", {"units": 9}),
        ("POST /v1/stocks/{name}/reserve", {"units": 1}),
        ("PUT /v1/holds/{key}", {"items": [ITEM], "ttl_ms": 60_000, "note": "web"}),
        ("POST /v1/holds/{key}/change", {"items": [ITEM | {"units": 2}]}),
        ("POST /v1/holds/{key}/complete", None),
        ("POST /v1/numbers/next", {"pattern": "{N}"}),
        ("POST /v1/batch", {"operations": [number | {"key": "number"}]}),
        ("POST /v1/batch", {"operations": [{"op": op, "name": name} for op, name in reads]}),
        ("POST /v1/transactions", {"operations": [number, ITEM | {"op": "stock_restock"}]}),
        ("POST /v1/id", None),
        ("POST /v1/leases", None),
        ("POST /v1/devices", {"serial": "kiosk"}),
        ("POST /v1/devices/{serial}/allot", {"levels": [ITEM]}),
        ("PUT /v1/devices/{serial}", None),
    ]
    for at, (route, body) in enumerate(changes):
        is_allowed, reply = api.send(route, body, headers={"Idempotency-Key": f"key-{at}"})
        assert is_allowed and reply.is_success, reply.text
    assert api.send("POST /v1/holds/{key}/release")[1].json()["state"] == "completed"
    for path, route in api.document["paths"].items():
        if "get" in route and "{token}" not in path:
            query = {"id": "1567881733600600065"} if path == "/v1/decode" else {}
            assert api.send(f"GET {path}", params=query)[1].is_success, path


def test_a_body_that_may_be_left_out_may_be_null(api):
    """The document of the first release said so, and its clients send it."""
    optional = [
        (method, path)
        for path, route in api.document["paths"].items()
        for method, it in route.items()
        if "requestBody" in it and not it["requestBody"].get("required")
    ]
    assert ("post", "/v1/counters/{name}/next") in optional
    for method, path in optional:
        filled = path.format(name="seats", key="order", serial="kiosk", worker=5)
        assert api.client.request(method, filled, content="null").status_code != 400, path


def test_the_schema_and_the_server_draw_each_limit_at_the_same_place(api):
    units, ttls = [-1, 0, 1, 2**53 - 1, 2**53], [0, 1, 3650 * 86_400_000, 3650 * 86_400_000 + 1]
    exact = [str(it) for it in (-(2**63) - 1, -(2**63), -1, 0, 10**18, 2**63 - 1, 2**63)]
    texts = ["", "x", "x" * 200, "x" * 201, "a\tb", "a\x9fb", "é"]
    many = [[ITEM | {"name": f"s{at}"} for at in range(count)] for count in (0, 1, 1000, 1001)]
    get = {"op": "counter_get", "name": "c"}
    operations = [get | {"units": 1}, get | {"op": "counter_set"}, get | {"op": "stock_reserve"}]
    operations += [get | {"name": name} for name in texts] + [get | {"op": "hold_create"}]
    none, move = [ITEM | {"units": 0}], {"name": "c", "units": 0}
    operations += [get | {"key": "k"}, get | {"op": "key_get"}, get | {"op": "number_next"}]
    operations += [move | {"op": f"stock_{it}"} for it in ("reserve", "withdraw", "release")]
    operations += [move | {"op": "stock_init", "units": None}]
    operations += [
        {"op": f"hold_{verb}", "name": "h", "items": items}
        for verb in ("create", "change", "complete")
        for items in (none, [ITEM])
    ]
    serials = ["x" * 100, "x" * 101, "x" * 200, "x" * 201, "", " x", "x\u3000", "a b", "é"]
    patterns = ["{N}", "{{{YY}}}{N:19}", "{N:20}", "{N:0}", "{N}{N}", "x", "{N}{", "{Q}{N}"]
    tokens = [str(it) for it in (2**32 - 1, 2**32, 10**10, 2**64 - 1, 2**64)]
    cases = [
        ("PUT /v1/stocks/{name}", {}, "units", units),
        ("PUT /v1/counters/{name}", {}, "value", exact),
        ("POST /v1/counters/{name}/next", {}, "step", exact),
        ("POST /v1/counters/{name}/next", {}, "note", texts),
        ("PUT /v1/holds/{key}", {"items": [ITEM]}, "ttl_ms", ttls),
        ("PUT /v1/holds/{key}", {}, "items", many + [[ITEM | {"units": it}] for it in units]),
        ("POST /v1/holds/{key}/change", {"items": [ITEM]}, "revision", [2**32 - 1, 2**32]),
        ("POST /v1/numbers/next", {}, "pattern", patterns),
        ("POST /v1/numbers/next", {"pattern": "{N}", "date": "2026-11-30"}, "time_zone", ["UTC"]),
        ("POST /v1/numbers/next", {"pattern": "{N}"}, "date", ["1969-12-31", "1970-01-01"]),
        ("POST /v1/transactions", {}, "operations", [[get] * it for it in (0, 1, 100, 101)]),
        ("POST /v1/transactions", {}, "operations", [[it] for it in operations]),
        ("POST /v1/batch", {"operations": []}, "api_level", [2, 3]),
        ("PATCH /v1/settings", {}, "retention_ms", ttls),
        ("PATCH /v1/settings", {}, "journal", ["0", "1", "400d", "9" * 15, "9" * 16, "always"]),
        ("POST /v1/holds/{key}/change", {}, "items", [none, [ITEM]]),
        ("POST /v1/holds/{key}/complete", {}, "items", [none, [ITEM]]),
        ("POST /v1/holds/{key}/complete", {"keep_open": True}, "items", [none, None]),
        ("POST /v1/devices", {}, "serial", serials),
        ("POST /v1/devices/{serial}/allot", {}, "levels", many[:2] + [none, many[2][:250]]),
        ("PUT /v1/devices/{serial}", {}, "layout", ["idworker", "", "other"]),
        ("POST /v1/leases", {}, "token", tokens),
        ("PUT /v1/sid-offset", {}, "utc_offset", ["-18:00", "+18:01", "+05:60"]),
    ]
    disagreements = []
    for route, body, member, values in cases:
        for value in values:
            is_allowed, reply = api.send(route, body | {member: value})
            if is_allowed == (reply.status_code == 400):
                disagreements.append(f"{route} {member}={value!r:.80}: {reply.text}")
    assert disagreements == []
