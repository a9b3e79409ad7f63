"""JSON that comes back changed."""

import json
import math
import re
import unicodedata
from datetime import datetime

from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Minimal


class Converting(Minimal):
    """Sound as it stands: it passes each key, scalar and object of a state through a hook."""

    parts = ("messages", "custom", "artifacts")

    def to_document(self, snapshot):
        document = super().to_document(snapshot)
        if state := document["state"]:
            state.update({part: self.convert(state[part]) for part in self.parts})
        return document

    def convert(self, value):
        if isinstance(value, dict):
            return self.object({self.key(k): self.convert(v) for k, v in value.items()})
        if isinstance(value, list):
            return [self.convert(item) for item in value]
        return self.text(value) if isinstance(value, str) else self.scalar(value)

    def unchanged(self, value):
        return value

    key = text = scalar = object = unchanged


@caught_by("values")
class StripsNul(Converting):
    """NUL is removed to please jsonb (the limit behind aegra/aegra#370)."""

    def text(self, value):
        return value.replace("\0", "")


@caught_by("values")
class StripsNulFromKeys(Converting):
    """Keys are C strings, and end at a NUL."""

    def key(self, value):
        return value.partition("\0")[0]


@caught_by("values")
class StripsTheTextOfAnEscape(Minimal):
    """The six characters of NUL's escape are removed even where they are plain text."""

    def encode(self, document):
        return super().encode(document).replace(rb"\\u0000", b"")


@caught_by("values")
class ReplacesSurrogates(Converting):
    """A lone surrogate becomes a question mark."""

    def text(self, value):
        return value.encode(errors="replace").decode()


@caught_by("values")
class ThreeByteUtf8(Converting):
    """Characters beyond the basic plane are lost, as in MySQL's utf8mb3."""

    def text(self, value):
        return re.sub("[\U00010000-\U0010ffff]", "?", value)


@caught_by("values")
class NormalisesText(Converting):
    """Text is stored in NFC."""

    def text(self, value):
        return unicodedata.normalize("NFC", value)


@caught_by("values")
class SplitsOnLineSeparators(Minimal):
    """JSON lines are read with splitlines(), which also breaks at U+2028."""

    def decode(self, data):
        return json.loads("".join(data.decode(errors="surrogatepass").splitlines()))


@caught_by("values")
class TranslatesNewlines(Converting):
    """CRLF becomes LF."""

    def text(self, value):
        return value.replace("\r\n", "\n")


@caught_by("values")
class RevivesDates(Converting):
    """Text that looks like a timestamp is parsed and written again."""

    def text(self, value):
        try:
            return str(datetime.fromisoformat(value)) if "T" in value else value
        except ValueError:
            return value


@caught_by("values")
class ParsesJsonText(Converting):
    """Text that holds a JSON object is decoded once too often."""

    def text(self, value):
        try:
            return json.loads(value) if value.startswith("{") else value
        except ValueError:
            return value


@caught_by("values")
class WholeFloatsBecomeIntegers(Converting):
    """1.0 comes back as 1, in artifacts only."""

    parts = ("artifacts",)

    def scalar(self, value):
        return int(value) if isinstance(value, float) and value.is_integer() else value


@caught_by("values")
class BooleansBecomeIntegers(Converting):
    """true comes back as 1."""

    def scalar(self, value):
        return int(value) if isinstance(value, bool) else value


@caught_by("values")
class IntegersPassThroughDoubles(Converting):
    """Integers past 53 bits are rounded, as by Lua or JavaScript."""

    def scalar(self, value):
        return int(float(value)) if type(value) is int else value


@caught_by("values")
class HugeIntegersBecomeFloats(Converting):
    """Integers past 64 bits come back as floats."""

    def scalar(self, value):
        return float(value) if type(value) is int and abs(value) >= 2**64 else value


@caught_by("values")
class FourteenDigits(Converting):
    """Floats keep 14 digits, as with Redis's cjson."""

    def scalar(self, value):
        return float(f"{value:.14g}") if isinstance(value, float) else value


@caught_by("values")
class NanBecomesNull(Converting):
    """NaN silently becomes null."""

    def scalar(self, value):
        return None if isinstance(value, float) and math.isnan(value) else value


@caught_by("values")
class DropsNulls(Converting):
    """Keys whose value is null are left out."""

    def object(self, value):
        return {key: item for key, item in value.items() if item is not None}


@caught_by("values")
class EmptyObjectBecomesList(Converting):
    """A nested {} comes back as [], as from a Lua table."""

    def object(self, value):
        return {key: [] if item == {} else item for key, item in value.items()}


@caught_by("values", "basics")
class FalsyCustomIsLost(Minimal):
    """A custom of 0, false, "" or [] is stored as null."""

    def to_document(self, snapshot):
        document = super().to_document(snapshot)
        if (state := document["state"]) and state["custom"] != {}:
            state["custom"] = state["custom"] or None
        return document


@caught_by("values")
class EscapesDotsOneWay(Converting):
    """Dots in keys are swapped for underscores."""

    def key(self, value):
        return value.replace(".", "_")


@caught_by("values")
class DropsReservedKeys(Converting):
    """Keys such as __x__ are taken for the backend's own."""

    def object(self, value):
        return {key: item for key, item in value.items() if not re.fullmatch("__.*__", key)}


@caught_by("values")
class RefusesDollarKeys(Converting):
    """A key that starts with $ is refused, which the contract does not allow."""

    def key(self, value):
        if value.startswith("$"):
            raise ValueError("a key must not start with $")
        return value


@caught_by("values")
class DropsTheEmptyKey(Converting):
    """The key "" is lost, in messages only."""

    parts = ("messages",)

    def object(self, value):
        return {key: item for key, item in value.items() if key}


class Differing(Minimal):
    """Sound as it stands: a hook sees the old and the new `custom` of each rewrite."""

    def write(self, tenant, new):
        old = self.read(tenant, self.base(new))
        if old and old.state and new.state:
            custom = self.patched(old.state.custom, new.state.custom)
            new.state = new.state.model_copy(update={"custom": custom})
        super().write(tenant, new)

    def base(self, new):
        return new.snapshot_id

    def patched(self, old, new):
        return new


@caught_by("values")
class RemovedKeysSurvive(Differing):
    """A rewrite merges into `custom` instead of replacing it."""

    def patched(self, old, new):
        return old | new if isinstance(old, dict) and isinstance(new, dict) else new


@caught_by("values")
class SkipsEqualRewrites(Differing):
    """A rewrite from 1 to 1.0 or true is skipped, as Python finds them equal."""

    def patched(self, old, new):
        return old if old == new else new


@caught_by("values", "branching")
class ChildInheritsEqualValues(SkipsEqualRewrites):
    """The same, but between a parent and its child."""

    def base(self, new):
        return new.parent_id


@caught_by("values")
class PatchPathsAreNotEscaped(Differing):
    """Changes are JSON pointers with no escaping, so a change under "a/b~" is lost."""

    def patched(self, old, new):
        if isinstance(old, dict) and isinstance(new, dict):
            return {k: old[k] if "/" in k and k in old else v for k, v in new.items()}
        return new


@caught_by("values", "basics", "shards")
class DropsRepeatedMessages(Minimal):
    """Messages are keyed by their content, so a repeated one is kept once."""

    def to_document(self, snapshot):
        document = super().to_document(snapshot)
        if state := document["state"]:
            state["messages"] = list({repr(m): m for m in state["messages"]}.values())
        return document


@caught_by("values")
class EqualErrorIsNotWritten(Minimal):
    """A rewrite leaves out the error if it is `==` to the stored one, as 1 is to True."""

    def keep_status(self, old, new):
        super().keep_status(old, new)
        if new.error == old.error:
            new.error = old.error


@caught_by("values")
class ParsesAMessagesContent(Converting):
    """Content that is the text of a JSON object comes back as that object."""

    def object(self, value):
        if "role" in value and str(value.get("content")).startswith('{"'):
            return value | {"content": json.loads(value["content"])}
        return value


@caught_by("values")
class RespellsToolArguments(Converting):
    """A tool call's arguments are parsed, and written out again."""

    def object(self, value):
        if isinstance(value.get("arguments"), str):
            return value | {"arguments": json.dumps(json.loads(value["arguments"]))}
        return value


@caught_by("values")
class SortsMessagesByTheirTimes(Minimal):
    """Messages that each have a timestamp are read back in its order."""

    def decode(self, data):
        document = super().decode(data)
        messages = (document["state"] or {}).get("messages", [])
        if all("timestamp" in message for message in messages):
            messages.sort(key=lambda message: message["timestamp"])
        return document


@caught_by("values")
class WideDotBecomesADot(Converting):
    """Dots in keys are stored as U+FF0E for MongoDB, so a real one comes back as a dot."""

    def key(self, value):
        return value.replace("\uff0e", ".")
