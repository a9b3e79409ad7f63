"""A backend whose SDK is absent names its extra, whatever else of the same vendor is there."""

import sys

import pytest

from sessionstore import MissingExtraError, open_store

SDKS = {
    "postgres": ("postgresql", "psycopg"),
    "mysql": ("mysql", "pymysql"),
    "redis": ("redis", "redis"),
    "mongo": ("mongodb", "pymongo"),
    "dynamodb": ("dynamodb", "boto3"),
    "firestore": ("firestore", "google.cloud.firestore"),
    "cosmos": ("cosmos", "azure.cosmos"),
}


@pytest.mark.parametrize("extra", SDKS)
def test_the_error_names_the_extra(monkeypatch, extra):
    scheme, sdk = SDKS[extra]

    class Absent:
        @staticmethod
        def find_spec(name, path, target=None):
            if name.startswith(sdk):
                raise ModuleNotFoundError(name=name)

    for name in list(sys.modules):
        if name.startswith((sdk, f"sessionstore.backends.{extra}")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(sys, "meta_path", [Absent, *sys.meta_path])
    with pytest.raises(MissingExtraError, match=rf'pip install "\.\[{extra}\]"'):
        open_store(f"{scheme}://127.0.0.1/0")
