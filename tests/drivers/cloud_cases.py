"""What every cloud driver must do. Each backend's module supplies `driver` and `store`.

Both fixtures reach the stand-in through something that asserts the real service's limits.
"""

import base64
import os
import random
import signal
import traceback
import uuid

import pytest

from sessionstore.engine.driver import Delete, Expect, Key, Put


def fresh_key(name="r"):
    return Key(f"t{uuid.uuid4().hex}", name)


def objects(count, size=10):
    partition = fresh_key().partition
    return [
        Put(Key(partition, f"o{n}"), (b"%d." % n).ljust(size, b"x"), Expect.ANYTHING, 1)
        for n in range(count)
    ]


def turn(root, stamp):
    """The write of an ordinary turn."""
    return [Put(fresh_key(), b"locator", Expect.ABSENT, 1), Put(root, b"next", stamp, 2)]


def create(driver):
    key = fresh_key()
    return key, driver.write([Put(key, b"first", Expect.ABSENT, 1)])[0]


def data(driver, keys):
    return [record and record.data for record in driver.read(keys)]


def everything_said(error):
    """An error's text with its whole chain's, suppressed links included."""
    text = ""
    while error is not None:
        text += repr(error) + "".join(traceback.format_exception_only(error))
        error = error.__cause__ or error.__context__
    return text


def assert_works_in_both_after_fork(driver):
    """Parent and child read different records at once, so a shared socket would mix them up."""
    ops = objects(2)
    driver.write(ops)

    def reads_right(op):
        return all(data(driver, [op.key]) == [op.data] for _ in range(10))

    pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            driver.after_fork()
            os._exit(0 if reads_right(ops[0]) else 1)
        finally:
            os._exit(2)
    assert reads_right(ops[1])
    assert os.waitpid(pid, 0)[1] == 0
    assert reads_right(ops[1])


class CloudCases:
    def test_17_mb_of_noise_round_trips_within_the_limits(self, store):
        noise = base64.b85encode(random.Random(0).randbytes(17_000_000 * 4 // 5)).decode()
        session = uuid.uuid4().hex
        store.append(session, [{"content": noise}])
        intact = store.get_messages(session) == [{"content": noise}]
        assert intact
        store.delete_session(session)

    def test_the_largest_record_with_the_longest_key_fits(self, driver):
        key = Key(fresh_key().partition.ljust(64, "p"), "n" * 240)
        largest = random.Random(0).randbytes(driver.shard_size)
        driver.write([Put(key, largest, Expect.ANYTHING, 2**53 - 1, '{"a":1}')])
        assert data(driver, [key]) == [largest]

    def test_many_records_are_cut_into_requests_that_fit(self, driver):
        ops = objects(self.many)
        keys = [op.key for op in ops]
        assert len(driver.write(ops)) == len(ops)
        assert data(driver, keys) == [op.data for op in ops]
        driver.write([Delete(key) for key in keys[:30]])
        assert set(driver.scan(keys[0].partition)) == set(keys[30:])

    @pytest.mark.parametrize("position", [0, 1])
    def test_nothing_is_sent_after_a_failed_condition(self, driver, position):
        root, _ = create(driver)
        later = objects(8, driver.shard_size)
        ops = [*objects(position), Put(root, b"again", Expect.ABSENT, 2), *later]
        assert driver.write(ops) is None
        assert data(driver, [root, *(op.key for op in later)]) == [b"first"] + [None] * 8
