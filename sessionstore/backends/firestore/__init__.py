"""Sessions in Google Cloud Firestore."""

from typing import Unpack

from google.cloud.firestore_v1 import Client

from sessionstore.backends.firestore.driver import FirestoreDriver
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.engine.store import EngineStore


class FirestoreSessionStore(EngineStore):
    """Sessions in a Firestore collection, `genkit-sessions` unless another is named.

    Takes `firestore://PROJECT/COLLECTION?database=&emulator_host=`, or a `firestore.Client`.
    """

    def __init__(
        self,
        url_or_client: str | Client,
        *,
        collection_name: str | None = None,
        **options: Unpack[StoreOptions],
    ) -> None:
        timeout = Settings.of(options).timeout
        super().__init__(FirestoreDriver(url_or_client, collection_name, timeout), **options)
