"""Stores written to the contract itself, which need no adapting."""

from sessionstore_testkit.harness.suite import Bridge
from sessionstore_testkit.rules import SUITE

BRIDGE = Bridge(
    title="",
    suite=SUITE,
    methods=("get_snapshot", "save_snapshot"),
    recognises=lambda store_class: hasattr(store_class, "save_snapshot"),
)
