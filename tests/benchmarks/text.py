"""Chats made of real prose: the sentences of Python's language reference, without repeats."""

import base64
import functools
import itertools
import random
import re
from pydoc_data.topics import topics

USER_CHARS, ASSISTANT_CHARS = 200, 850


@functools.cache
def _sentences():
    prose = " ".join(" ".join(topics.values()).split())
    found = dict.fromkeys(re.split(r"(?<=[.?!]) ", prose))
    return [sentence for sentence in found if 20 < len(sentence) < 250]


def turns(seed):
    """Give turns of two messages without end. Sentences repeat only after about 300 turns."""
    source = random.Random(seed)
    stream = itertools.chain.from_iterable(
        source.sample(_sentences(), len(_sentences())) for _ in itertools.count()
    )

    def message(role, length):
        text = next(stream)
        while len(text) < length:
            text += " " + next(stream)
        return {"role": role, "content": text}

    while True:
        yield [message("user", USER_CHARS - 50), message("assistant", ASSISTANT_CHARS)]


def document(size):
    """Prose of about `size` characters."""
    parts = (message["content"] for turn in turns("document") for message in turn)
    return " ".join(itertools.islice(parts, size // 550))


def image(size):
    """An artifact of `size` bytes that, like any image's, do not compress."""
    data = base64.b64encode(random.Random("image").randbytes(size)).decode()
    return {"name": "photo", "parts": [{"media": {"url": f"data:image/jpeg;base64,{data}"}}]}
