"""Reaching a Cosmos DB account: its address and key, the client, and the SDK's errors."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from azure.core.exceptions import AzureError, ClientAuthenticationError
from azure.core.pipeline import PipelineRequest, PipelineResponse
from azure.cosmos import CosmosClient, documents
from azure.cosmos.exceptions import CosmosHttpResponseError

from sessionstore.backends.errors import ThrottledError, missing
from sessionstore.backends.remote.arguments import Url
from sessionstore.backends.remote.sending import unthrottled
from sessionstore.contract.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    SessionStoreError,
    UnavailableError,
)

T = TypeVar("T")

_URL_FORM = "cosmos://HOST/DATABASE/CONTAINER"
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_THROTTLED = (429, 449)
# Substatuses that tell apart the meanings of one status.
_NO_CONTAINER, _WRITE_REGION_MOVED, _REGION_REMOVED = 1003, 3, 1008


def parse_url(url: str) -> Url:
    """Split a `cosmos://` URL, or an endpoint as the portal and the SDK write it."""
    scheme, _, rest = url.strip().partition("://")
    if scheme not in ("http", "https"):
        return Url.parse(url, _URL_FORM, ("key", "tls"))
    parts = Url.parse(f"cosmos://{rest}", _URL_FORM, ("key",))
    return parts._replace(params={**parts.params, "tls": "true" if scheme == "https" else "false"})


def client_factory(url: Url, credential: Any, timeout: float) -> Callable[[], CosmosClient]:
    """Check a URL and a credential now, and give the function that connects with them."""
    tls = url.params.get("tls", "true").lower()
    if not url.host or tls not in ("true", "false"):
        raise InvalidArgumentError(f"the URL must look like {_URL_FORM}, with tls=true or false")
    credential = credential or url.params.get("key") or os.getenv("COSMOS_KEY")
    if not credential:
        raise InvalidArgumentError(
            "Cosmos DB needs a credential: pass credential=, add key= to the URL, or set COSMOS_KEY"
        )
    if isinstance(credential, str):
        credential = credential.strip()
        if not _BASE64.fullmatch(credential):
            raise InvalidArgumentError("the Cosmos DB key is not valid base64")
    elif not isinstance(credential, dict) and not hasattr(credential, "get_token"):
        raise InvalidArgumentError("credential must be an account key or a TokenCredential")

    def connect() -> CosmosClient:
        policy: Any = documents.ConnectionPolicy()
        policy.DBAConnectionTimeout = policy.DBAReadTimeout = timeout
        policy.RequestTimeout = policy.ReadTimeout = timeout
        # Plain HTTP means an emulator or a proxy, whose advertised addresses lead elsewhere.
        policy.EnableEndpointDiscovery = tls == "true"
        endpoint = f"{'https' if tls == 'true' else 'http'}://{url.host}"
        return CosmosClient(
            endpoint, credential, connection_policy=policy, retry_total=0, timeout=timeout
        )

    return connect


def needs_session_tokens(client: CosmosClient, **limits: Any) -> bool:
    """Refuse an account on which a read could miss a write; say whether it is less than Strong."""
    account = client.get_database_account(**limits)
    if account._EnableMultipleWritableLocations:
        raise FailedPreconditionError(
            "this Cosmos DB account has multi-region writes, under which two regions can both win "
            "a conditional write: use an account with one write region"
        )
    level = (account.ConsistencyPolicy or {}).get("defaultConsistencyLevel")
    for chosen in level, client.client_connection.default_headers.get("x-ms-consistency-level"):
        if chosen in ("Eventual", "ConsistentPrefix"):
            raise FailedPreconditionError(
                f"Cosmos DB consistency level {chosen} can serve stale reads: the account and the "
                "client must use Session, BoundedStaleness or Strong"
            )
    return level != "Strong"


class RefusedError(FailedPreconditionError):
    """An answer about an item that the driver expects: absent, present or changed."""

    def __init__(self, status: int, session_token: str | None) -> None:
        super().__init__(f"Cosmos DB answered {status}")
        self.status = status
        self.session_token = session_token


class Request:
    """One SDK call, bounded in time and with its errors translated.

    Whatever its settings, the SDK resends after some answers, such as 503. So sends are counted.
    """

    def __init__(self, container: str, timeout: float, *, writes: bool = False) -> None:
        self._container = container
        self._timeout = timeout
        self._writes = writes
        self._sends = 0
        self._limits: dict[str, Any] = {
            "timeout": timeout,
            "read_timeout": timeout,
            "retry_total": 0,
            "raw_request_hook": self._sent,
            "raw_response_hook": self._answered,
        }

    def run(self, call: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Call an SDK method with the limits."""
        attempt = partial(call, *args, **kwargs, **self._limits)
        return unthrottled(lambda: self.guard(attempt), self._timeout)

    def guard(self, call: Callable[[], T]) -> T:
        """Give what `call` does, or raise `RefusedError` or one of this library's errors."""
        failure: SessionStoreError
        try:
            return call()
        except ClientAuthenticationError as error:
            failure = FailedPreconditionError(f"no token for Cosmos DB: {type(error).__name__}")
        except AzureError as error:
            if isinstance(error, CosmosHttpResponseError):
                failure = self._translate(error)
            else:
                reason = f"no answer from Cosmos DB: {type(error).__name__}"
                failure = UnavailableError(reason, self._sends > 0)
        except ValueError as error:  # Such as a client that its owner has closed.
            failure = FailedPreconditionError(f"the Cosmos DB client is not usable: {error}")
        raise failure  # Out here, the SDK's error is not chained: it holds signed headers.

    def _sent(self, request: PipelineRequest[Any]) -> None:
        if self._writes and request.http_request.method != "GET":
            self._sends += 1

    def _answered(self, response: PipelineResponse[Any, Any]) -> None:
        throttled = response.http_response.status_code in _THROTTLED
        if throttled and self._writes and response.http_request.method != "GET":
            self._sends -= 1  # That one was certainly not applied.

    def _translate(self, error: Any) -> SessionStoreError:
        status, substatus = error.status_code or 500, error.sub_status or 0
        summary = f"Cosmos DB answered {status}/{substatus}"
        if status == 404 and substatus == _NO_CONTAINER:
            return missing(self._container)
        if status in (409, 412) or (status == 404 and not substatus):
            if self._sends > 1:
                return UnavailableError("the SDK sent a write to Cosmos DB twice", True)
            return RefusedError(status, error.headers.get("x-ms-session-token"))
        if status in _THROTTLED:
            return ThrottledError(f"{summary}: it is throttling", self._sends > 0)
        moved = status == 403 and substatus in (_WRITE_REGION_MOVED, _REGION_REMOVED)
        if moved or status in (404, 408, 410) or status >= 500:
            return UnavailableError(summary, self._sends > 0)
        if status == 401:
            return FailedPreconditionError(f"{summary}: it does not accept the credential")
        return FailedPreconditionError(f"{summary}: {str(error.http_error_message)[:400]}")
