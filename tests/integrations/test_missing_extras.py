import importlib
import sys

import pytest

from sessionstore import MissingExtraError


@pytest.mark.parametrize(
    ("adapter", "framework"),
    [
        ("adk", "google.adk.errors"),
        ("openai_agents", "agents"),
        ("agent_framework", "agent_framework"),
    ],
)
def test_an_adapter_without_its_framework_names_the_extra(adapter, framework, monkeypatch):
    name = f"sessionstore.integrations.{adapter}"
    monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, framework, None)
    with pytest.raises(MissingExtraError, match=adapter.replace("_", "-")):
        importlib.import_module(name)
