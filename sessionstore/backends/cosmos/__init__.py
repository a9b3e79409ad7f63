"""Sessions in Azure Cosmos DB for NoSQL."""

from typing import Any, Unpack

from azure.cosmos import CosmosClient

from sessionstore.backends.cosmos.driver import CosmosDriver
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.engine.store import EngineStore


class CosmosSessionStore(EngineStore):
    """Sessions in a Cosmos DB container, `genkit/genkit-sessions` unless another is named.

    Takes `cosmos://HOST/DATABASE/CONTAINER?key=&tls=`, the account's `https://` endpoint, or a
    `CosmosClient`. Without a client, the credential is `credential` (a key or a
    `TokenCredential`), else `key=`, else `COSMOS_KEY`.
    """

    def __init__(
        self,
        url_or_client: str | CosmosClient,
        *,
        credential: Any = None,
        database_name: str | None = None,
        container_name: str | None = None,
        **options: Unpack[StoreOptions],
    ) -> None:
        timeout = Settings.of(options).timeout
        driver = CosmosDriver(url_or_client, credential, database_name, container_name, timeout)
        super().__init__(driver, **options)
