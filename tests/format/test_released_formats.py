"""What a released version stored opens whole, and can be written to. Never regenerate the data."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from sessionstore import open_store
from sessionstore.engine.codec import FORMAT_VERSION
from sessionstore.engine.driver import Expect, Key, Put
from tests.format.data_sets import dump


@pytest.mark.parametrize("kind", ["sqlite", "files", "records"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_data_opens(version, kind, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / f"v{version}", tmp_path / "copy")
    urls = {"sqlite": f"sqlite:///{folder}/sessions.db", "files": f"file://{folder}/files"}
    with open_store(urls.get(kind, "memory://")) as store:
        if kind == "records":
            for key, data in json.loads((folder / "records.json").read_text()).items():
                record = Put(Key(*key.split("/")), base64.b64decode(data), Expect.ABSENT, 1)
                store.driver.write([record])
        expected = (folder / f"{kind}.expected.json").read_text()
        assert dump(store) == expected
        assert not any(health.problems for health in store.check())
        store.sweep()
        assert dump(store) == expected
        before = store.get_messages("long")
        store.append("long", [{"text": "new"}])
        assert store.get_messages("long") == [*before, {"text": "new"}]
