"""`pytest --sessionstore=tests.drivers.mongomock_store:store` certifies the store on mongomock."""

import functools

import mongomock

from sessionstore import MongoSessionStore

store = functools.partial(MongoSessionStore, mongomock.MongoClient())
