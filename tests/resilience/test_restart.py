"""A server that crashes and comes back."""

from contextlib import ExitStack

import pytest

from sessionstore import UnavailableError
from sessionstore_testkit import services

from .support import SERVED, on, once_healed, texts, turn


@pytest.fixture
def service():
    """Start a server of the test's own, since other tests rely on the shared one's data."""
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(services.start(name, local=True))


@on(*SERVED)
def test_the_same_store_works_after_a_restart(backend):
    store, impatient = backend.open(), backend.open(timeout=0.3)
    store.append("chat", turn("before"))

    backend.service.stop()
    with pytest.raises(UnavailableError):
        impatient.get_snapshot(session_id="chat")
    backend.service.restart()

    kept = ["before"]
    if not backend.service.durable:  # An emulator forgets everything, so it shows healing only.
        kept = []
        backend.open().create_schema()
    assert texts(store, "chat") == kept
    store.append("chat", turn("after"))
    assert once_healed(lambda: texts(impatient, "chat")) == [*kept, "after"]
