"""`pytest --sessionstore=tests.drivers.mongomock_store:store` certifies the store on mongomock."""

import inspect

import mongomock

from sessionstore import MongoSessionStore, StoreOptions

_clients = {}


def store(directory="", **options):
    """Each of the kit's directories gets a client, since every query reads a whole collection."""
    return MongoSessionStore(_clients.setdefault(directory, mongomock.MongoClient()), **options)


store.__signature__ = inspect.Signature(
    parameter
    for parameter in [
        inspect.signature(store).parameters["directory"],
        *inspect.signature(MongoSessionStore).parameters.values(),
    ]
    if parameter.name in ("directory", *StoreOptions.__annotations__)
)
