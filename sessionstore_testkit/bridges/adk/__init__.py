"""Session services of Google's Agent Development Kit. A message is an event."""

from sessionstore_testkit import transcripts
from sessionstore_testkit.bridges.adk import events, races, sessions, state
from sessionstore_testkit.bridges.adk.client import Service
from sessionstore_testkit.bridges.adk.port import ServicePort
from sessionstore_testkit.harness import probes
from sessionstore_testkit.harness.subject import Subject
from sessionstore_testkit.harness.suite import Bridge


def _batches(subject: Subject) -> str | None:
    return None if subject.sample.has_batches else "it does not override append_events"


BRIDGE = Bridge(
    title="ADK",
    suite=transcripts.suite(
        Service,
        (sessions, state, events, races),
        {"batches": _batches, "user_state": probes.trial(state.implements_user_state)},
    ),
    methods=("get_session", "create_session", "append_event", "list_sessions", "delete_session"),
    recognises=lambda store_class: transcripts.has(store_class, "create_session", "append_event"),
    adapt=ServicePort,
    lacks={
        **transcripts.APPENDS,
        "free_form": "events are typed",
        "unstamped": "events bring their own times, which the events group varies",
        "nan": "ADK's own serialisation writes NaN as null",
    },
)
