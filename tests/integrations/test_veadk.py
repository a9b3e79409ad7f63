"""VeADK pins an older ADK, so this runs in an environment of its own."""

import pytest

AGENT = "tests.integrations.adk_agent"


@pytest.mark.backend("veadk")
def test_a_new_process_resumes_an_agent(tmp_path, run_script):
    url = f"sqlite:///{tmp_path / 'sessions.db'}"
    assert run_script(AGENT, url, "chat", "veadk", "2") == ["1 after 3", "2 after 7"]
    assert run_script(AGENT, url, "chat", "veadk", "1") == ["3 after 11"]
