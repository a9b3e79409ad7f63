"""Cosmos DB's limits, account settings and replication, added to the stand-in."""

import json
import re

from .gateway import Gateway, reply

TOKEN = "x-ms-session-token"


def kind(request):
    """Name a request about items; None for any other."""
    if "/docs" not in request.path or "x-ms-cosmos-is-query-plan-request" in request.headers:
        return None
    for header, name in [
        ("x-ms-documentdb-isquery", "query"),
        ("x-ms-documentdb-is-upsert", "upsert"),
    ]:
        if header in request.headers:
            return name
    return {"GET": "read", "POST": "create", "PUT": "replace", "DELETE": "delete"}[request.method]


class CosmosGateway(Gateway):
    def __init__(self, upstream):
        super().__init__(upstream)
        self.account = {}

    def check(self, request):
        assert len(request.body) <= 2_000_000
        if kind(request) == "query":
            assert len(request.body) <= 512 * 1024
        if kind(request) in ("create", "upsert", "replace"):
            assert re.fullmatch(r"[^/\\?#]{1,1023}", request.json["id"])
            assert len(request.json["pk"]) <= 101  # The limit without large partition keys.

    def forward(self, request):
        answer = super().forward(request)
        if request.path == "/":
            answer.body = json.dumps(answer.json | self.account).encode()
        return answer

    def set_level(self, level):
        self.account["userConsistencyPolicy"] = {"defaultConsistencyLevel": level}

    def kinds(self):
        return [name for name in map(kind, self.requests) if name]


class LaggingReplica:
    """Serves reads from a replica that has no writes, unless their session token demands them.

    As on the service, writes go to the primary, and their replies carry its position.
    """

    def __init__(self, gateway):
        self.gateway = gateway
        self.position = 1

    def __call__(self, request):
        if kind(request) in ("read", "query"):
            demanded = int(request.headers.get(TOKEN, "#0").rpartition("#")[2])
            session = request.headers.get("x-ms-consistency-level") == "Session"
            if session and demanded >= self.position:
                return self.gateway.forward(request)
            if kind(request) == "read":
                return reply(404, {"code": "NotFound"})
            return reply(200, {"Documents": [], "_count": 0})
        answer = self.gateway.forward(request)
        if kind(request):
            self.position += answer.status < 300
            answer.headers[TOKEN] = f"0:1#{self.position}"
        return answer
