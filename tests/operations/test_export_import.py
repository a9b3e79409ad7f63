import io
import json
import random
import stat

import pytest

from sessionstore import InvalidArgumentError, SessionState
from sessionstore.operations import export_sessions, import_sessions
from tests.operations.data import branched, exported, latest_of, line, multi_tenant, put, varied


def reordered(data):
    def backwards(pairs):
        return dict(reversed(pairs))

    documents = (json.loads(each, object_pairs_hook=backwards) for each in data.splitlines())
    return "\n".join(map(json.dumps, documents)).encode()


def shuffled(data):
    lines = data.splitlines(keepends=True)
    return b"".join(random.Random(1).sample(lines, len(lines)))


SAVED_AGAIN = {
    "unchanged": lambda data: data,
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\n \t\n\n"),
    "no final newline": bytes.rstrip,
    "reordered keys": reordered,
    "shuffled lines": shuffled,
    "reversed lines": lambda data: b"\n".join(data.splitlines()[::-1]),
    "joined to itself": lambda data: data + b"\xef\xbb\xbf" + reordered(data),
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_an_export_saved_again_imports_the_same(source, target, form):
    varied(source)
    data = exported(source)
    report = import_sessions(target, io.BytesIO(SAVED_AGAIN[form](data)))
    assert (report.snapshots, report.problems) == (25, [])
    assert exported(target) == data
    assert (latest_of(target, "chat"), latest_of(target, "tie")) == ("chat-b2", "tie-a")
    assert target.get_snapshot(snapshot_id="own-label").model_extra == {
        "$sessionstore": {"tenant": "not ours"}
    }


def test_a_line_is_a_snapshot_in_genkits_shape(source):
    put(source, "s", "root", state=SessionState(messages=[{"role": "user", "x": None}], custom="é"))
    put(source, "s", "left", "root", 1, state=None, status="pending")
    put(source, "s", "right", "root", 2, state=None, finish_reason="stop")
    assert exported(source).decode().splitlines() == [
        '{"createdAt":"2020-01-01T00:00:00.000000Z","sessionId":"s","snapshotId":"root","state":'
        '{"artifacts":[],"custom":"é","messages":[{"role":"user","x":null}]},"status":"completed"}',
        '{"createdAt":"2020-01-01T00:00:01.000000Z","parentId":"root","sessionId":"s",'
        '"snapshotId":"left","status":"pending"}',
        '{"createdAt":"2020-01-01T00:00:02.000000Z","finishReason":"stop","parentId":"root",'
        '"sessionId":"s","snapshotId":"right","status":"completed"}',
    ]


def test_the_longest_integer_survives(source, target):
    put(source, "s", "x", state=SessionState(custom=[-(10**4299)]))
    import_sessions(target, io.BytesIO(exported(source)))
    assert target.get_snapshot(snapshot_id="x").state.custom[0] == -(10**4299)


def test_a_sparse_line_is_filled_in_and_can_be_imported_twice(target):
    data = b'{"snapshotId": "x", "parentId": "", "state": {"sessionId": "s", "messages": null}}'
    assert import_sessions(target, io.BytesIO(data)).snapshots == 1
    again = import_sessions(target, io.BytesIO(data))
    assert (again.unchanged, again.problems) == (1, [])
    assert target.get_snapshot(session_id="s").status == "completed"


def nested(depth):
    return line("x", state={"custom": "@"}).replace(b'"@"', b"[" * depth + b"]" * depth)


BROKEN = {
    r"snapshot\['vendor'\] is inf": line("b")[:-2] + b', "vendor": 1e999}\n',
    r"state\['vendor'\] is inf": line("b")[:-2] + b', "state": {"vendor": 1e999}}\n',
    "not JSON": line("x")[:-9] + b"\n",
    "not UTF-8": line("x").replace(b'"x"', b'"\xff"'),
    "not a JSON object": b"[]\n",
    "NaN": line("x", state={"custom": float("nan")}),
    "inf": line("x", state={"custom": 7.5}).replace(b"7.5", b"1e999"),
    "'sessionId' appears twice": line("x").replace(b"{", b'{"sessionId": "t", '),
    "snapshotId must be a non-empty": line(None),
    "sessionId must be a non-empty": line("x", ""),
    "createdAt: .*timezone": line("x", createdAt="2020-01-01T00:00:00"),
    "status: ": line("x", status="done"),
    "state.messages.0: ": line("x", state={"messages": ["hello"]}),
    "'a' is different at line 1": line("a", finishReason="stop"),
    "nested too deeply": nested(100_000),
    "limit of 100": nested(150),
    "over 4300 digits": line("x", count=7.5).replace(b"7.5", b"9" * 5000),
    "limit of 16384": line("x" * 20_000),
    "tenant": line("x", **{"$sessionstore": {"tenant": 1}}),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_line_is_named_and_nothing_is_written(target, cause):
    branched(target)
    before = exported(target)
    data = line("a") + b"\n" + BROKEN[cause] + line("z")
    with pytest.raises(InvalidArgumentError, match=f"line 3: .*{cause}"):
        import_sessions(target, io.BytesIO(data))
    assert exported(target) == before


def test_many_broken_lines_make_one_short_error(target):
    with pytest.raises(InvalidArgumentError, match=r"line 5: [^;]*; and 995 more$"):
        import_sessions(target, io.BytesIO(b"x\n" * 1000))


def test_a_cycle_is_a_problem_of_its_session_alone(target):
    data = line("a", parentId="b") + line("b", parentId="a") + line("c", "fine")
    [problem] = import_sessions(target, io.BytesIO(data)).problems
    assert problem.session_id == "s" and "cycle" in problem.message
    assert list(target.list_sessions()) == ["fine"]


def test_a_differing_snapshot_is_named_by_its_line(target):
    put(target, "s", "b")
    [problem] = import_sessions(target, io.BytesIO(line("a", "t") + line("b"))).problems
    assert problem.message.startswith("line 2: ")


def test_tenants_are_carried_and_never_merged(source, target):
    multi_tenant(source)
    data = exported(source, all_tenants=True)
    with pytest.raises(InvalidArgumentError, match="--all-tenants"):
        import_sessions(target, io.BytesIO(data))
    assert list(target.list_tenants()) == []
    import_sessions(target.for_tenant("acme"), io.BytesIO(data), tenant="acme")
    assert list(target.list_tenants()) == ["acme"]
    assert import_sessions(target, io.BytesIO(data), all_tenants=True).unchanged == 5
    assert exported(target, all_tenants=True) == data


def test_an_interrupted_export_leaves_the_old_file_and_nothing_else(source, tmp_path):
    branched(source)
    path = tmp_path / "backup.jsonl"
    export_sessions(source, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_sessions(source, path, progress=interrupt)
    assert path.read_bytes() == exported(source)
    assert list(tmp_path.iterdir()) == [path]


def test_an_export_goes_through_a_link_and_keeps_the_files_mode(source, tmp_path):
    branched(source)
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o640)
    link.symlink_to(real)
    export_sessions(source, link)
    assert link.is_symlink() and real.read_bytes() == exported(source)
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_a_time_that_has_no_utc_form_survives(target):
    import_sessions(target, io.BytesIO(line("x", createdAt="0001-01-01T00:00:00+02:00")))
    assert b'"0001-01-01T00:00:00.000000+02:00"' in exported(target)
