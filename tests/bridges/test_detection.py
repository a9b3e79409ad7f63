"""The bridge is chosen from the target, as a user would write it in their own folder."""

from tests.bridges.support import certify, rules_with, run_kit

STORES = """
import atexit, copy, sys

FRAMEWORKS = {"agents", "agent_framework", "google.adk", "genkit"}
atexit.register(lambda: print("imported:", sorted(FRAMEWORKS & set(sys.modules))))

class Chats:
    def __init__(self, colour):
        self.chats = {}
    def load(self, conversation_id):
        return self.chats.get(conversation_id, [])
    def save(self, conversation_id, messages):
        self.chats[conversation_id] = copy.deepcopy(messages)

class Session:
    def __init__(self, session_id):
        self.items = []
    async def get_items(self, limit=None):
        return copy.deepcopy(self.items)
    async def add_items(self, items):
        self.items += items
    async def pop_item(self): ...
    async def clear_session(self): ...

def factory(session_id):
    return Session(session_id)

def without_id():
    return Session("fixed")
"""


def test_a_plain_class_or_factory_is_recognised_without_importing_a_framework(tmp_path):
    (tmp_path / "mine.py").write_text(STORES)
    options = ["--sessionstore-arg=colour=red", "-k", "test_read_objects or test_written_objects"]
    targets = ("mine:Chats", "mine:Session", "mine:factory")
    (chats, *sessions), output = certify(tmp_path, *targets, options=options, cwd=tmp_path)
    assert "imported: []" in output
    assert "load/save" in chats["protocol"]
    assert rules_with(chats, "failed") == {"atomicity::test_read_objects_are_copies"}
    assert "the caller then empties every list and dict in what it was given" in output
    for session in sessions:
        assert "OpenAI Agents" in session["protocol"]
        assert rules_with(session, "failed") == {"atomicity::test_written_objects_are_copied"}


def test_a_session_factory_must_take_the_id(tmp_path):
    (tmp_path / "mine.py").write_text(STORES)
    done, _ = run_kit(tmp_path, "--sessionstore=mine:without_id", cwd=tmp_path)
    assert done.returncode == 4
    assert "has no session_id parameter" in done.stderr
