"""Helpers for the tests that speak to a driver directly."""

import itertools
import secrets
import traceback
from urllib.parse import quote, urlsplit

import pytest

from sessionstore.engine.driver import Expect, Key, Put

_versions = itertools.count(1)


def on(*names):
    """Parameters that each need the service of that name."""
    return [pytest.param(name, marks=pytest.mark.backend(name)) for name in names]


def fresh():
    """A partition, or any other name, that nothing has used."""
    return "t" + secrets.token_hex(8)


def put(key, data=b"data", expect=Expect.ANYTHING, **rest):
    return Put(key, data, expect, next(_versions), **rest)


def contents(driver, *keys):
    return [record and record.data for record in driver.read(keys)]


def assert_swaps(driver):
    """The driver can create, swap, refuse a stale swap, read and list."""
    root, locator = Key(fresh(), "root"), Key(fresh(), "locator")
    data = bytes(range(256))
    _, stamp = driver.write([put(locator, b"l", Expect.ABSENT), put(root, b"1", Expect.ABSENT)])
    assert driver.write([put(root, data, stamp, doc='{"a": 1}')])
    assert driver.write([put(root, b"stale", stamp)]) is None
    assert driver.write([put(locator, b"again", Expect.ABSENT), put(root, b"late")]) is None
    assert contents(driver, root, locator) == [data, b"l"]
    assert list(driver.scan(root.partition)) == list(driver.survey(root.partition)) == [root]


def assert_hides(error, *secrets):
    """The error has no chain, and shows none of the secrets."""
    assert error.__cause__ is None
    assert error.__context__ is None
    shown = repr(error) + "".join(traceback.format_exception_only(error))
    assert not [secret for secret in secrets if secret in shown]


def login(url, user, password):
    """The same URL with other credentials."""
    parts = urlsplit(url)
    address = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=f"{user}:{quote(password, safe='')}@{address}").geturl()
