"""A state past every backend's record and request limits."""

import base64
import random

from .support import EMBEDDED, EMULATED, SERVED, on, texts, turn


# The cloud stores do this in tests/drivers, behind a gateway that asserts their limits.
@on(*EMBEDDED, *(name for name in SERVED if name not in EMULATED))
def test_17_megabytes_that_do_not_compress_come_back_to_another_instance(backend):
    text = base64.b64encode(random.Random(0).randbytes(17_000_000)).decode()
    backend.open().append("chat", turn(text))

    reader = backend.open()
    intact = texts(reader, "chat") == [text]  # Named, to spare pytest a diff of this size.
    reader.delete_session("chat")
    assert intact
