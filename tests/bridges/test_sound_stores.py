"""Sound stores and our own adapters pass, each through the bridge that the kit picks for it."""

import pytest

from tests.bridges.support import certify, rules_with

slow = pytest.mark.slow
KILLED = "atomicity::test_killed_write"


def check(folder, targets, protocol, also_passes):
    stores, output = certify(folder, *(f"tests.bridges.stores.{name}" for name in targets))
    for store in stores:
        assert not rules_with(store, "failed"), output
        assert protocol in store["protocol"]
        assert {"basics::test_order", *also_passes} <= rules_with(store, "passed")
    return stores


@pytest.mark.parametrize(
    ("targets", "protocol"),
    [
        (["load_save:Memory"], "load/save"),
        (["load_save:Locked"], "load/save"),
        (["openai_agents:Memory"], "OpenAI Agents"),
        pytest.param(["openai_agents:Configurable"], "OpenAI Agents", marks=slow),
        (["agent_framework:JsonHistory"], "Agent Framework history"),
        pytest.param(["agent_framework:Pickles"], "Agent Framework session store", marks=slow),
        (["adk:Memory"], "ADK"),
    ],
)
def test_a_store_that_persists_nothing_passes(targets, protocol, tmp_path):
    (store,) = check(tmp_path, targets, protocol, ["atomicity::test_read_objects_are_copies"])
    assert KILLED in rules_with(store, "not offered")


@pytest.mark.parametrize(
    ("target", "protocol"),
    [
        ("load_save:Files", "load/save"),
        pytest.param("openai_agents:Rows", "OpenAI Agents", marks=slow),
        pytest.param("agent_framework:JsonStore", "Agent Framework session store", marks=slow),
    ],
)
def test_a_durable_store_passes(target, protocol, tmp_path):
    check(tmp_path, [target], protocol, [KILLED])


@pytest.mark.parametrize(
    ("targets", "protocol"),
    [
        (["load_save:view"], "load/save"),
        pytest.param(["load_save:async_view"], "load/save", marks=slow),
        (["openai_adapter:adapter"], "OpenAI Agents"),
        (["agent_framework:store_adapter", "agent_framework:history_adapter"], "Agent Framework"),
        (["adk:adapter"], "ADK"),
    ],
)
def test_our_adapters_pass_on_sqlite(targets, protocol, tmp_path):
    for store in check(tmp_path, targets, protocol, [KILLED, "delete::test_gone_and_reusable"]):
        assert store["advisories"] == []


def test_refusing_racing_writes_is_an_advisory_without_the_errors_text(tmp_path):
    target, options = "tests.bridges.stores.openai_agents:Busy", ["-k", "test_lost_append"]
    (store,), output = certify(tmp_path, target, options=options)
    assert rules_with(store, "passed") == {"races::test_lost_append"}
    assert "ConnectionError" in str(store["advisories"])
    assert "hunter2" not in output + str(store)
