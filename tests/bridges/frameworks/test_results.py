"""The kit finds what docs/frameworks/results.md says in each framework's stores, and no more."""

import pytest

from tests.bridges.support import certify, rules_with

pytestmark = pytest.mark.slow

HERE = "tests.bridges.frameworks"
REPEATS = {"basics::test_identical_turns"}
BY_TIMESTAMP = {
    "races::test_outdated_session_with_equal_timestamps",
    "events::test_order_when_the_clock_steps_back",
}
FAILURES = {
    "google.adk.sessions:InMemorySessionService": set(),
    f"{HERE}.adk:sqlite": BY_TIMESTAMP,
    f"{HERE}.adk:database": BY_TIMESTAMP | {"events::test_order_with_equal_timestamps"},
    "agents:SQLiteSession": set(),
    f"{HERE}.openai:sqlite": set(),
    f"{HERE}.openai:async_sqlite": set(),
    f"{HERE}.openai:sqlalchemy": set(),
    "agent_framework:SessionStore": set(),
    f"{HERE}.agent_framework:file_store": set(),
    "agent_framework:InMemoryHistoryProvider": REPEATS,
    f"{HERE}.agent_framework:file_history": REPEATS,
}
MAY_FAIL = {  # By SQLite's version, or by when a thread finishes.
    f"{HERE}.adk:sqlite": {
        "state::test_values_and_keys",
        "state::test_awkward_state_is_kept_or_refused",
        "races::test_appends_through_one_object",
    }
}


@pytest.mark.parametrize("target", FAILURES)
def test_stores_that_need_no_server(target, tmp_path):
    (store,), output = certify(tmp_path, target)
    assert rules_with(store, "failed") - MAY_FAIL.get(target, set()) == FAILURES[target], output


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.backend(name)) for name in ("redis", "mongo")]
)
def test_openai_sessions_on_servers(name, service, tmp_path):
    options = [f"--sessionstore-arg=url={service(name).url}"]
    (store,), output = certify(tmp_path, f"{HERE}.openai:{name}", options=options)
    assert not rules_with(store, "failed"), output
