"""Sessions in Amazon DynamoDB."""

from typing import Any, Unpack

from sessionstore.backends.dynamodb.driver import DynamoDbDriver
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.engine.store import EngineStore


class DynamoDbSessionStore(EngineStore):
    """Sessions in a DynamoDB table, `genkit-sessions` unless another is named.

    Takes `dynamodb://TABLE?region=&endpoint_url=`, or a boto3 client, resource or table.
    """

    def __init__(
        self,
        url_or_client: Any = "dynamodb://",
        *,
        table_name: str | None = None,
        **options: Unpack[StoreOptions],
    ) -> None:
        timeout = Settings.of(options).timeout
        super().__init__(DynamoDbDriver(url_or_client, table_name, timeout), **options)
