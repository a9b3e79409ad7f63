"""The contract as rules: one module a group, which reads as the specification."""

from sessionstore_testkit.harness.suite import Suite
from sessionstore_testkit.rules import (
    atomicity,
    basics,
    branching,
    conditional,
    delete,
    history,
    ids,
    lifecycle,
    pruning,
    races,
    sessions,
    shard_size,
    shards,
    shared,
    single_branch,
    tenants,
    ttl,
    values,
    watch,
)
from sessionstore_testkit.snapshots.capabilities import CAPABILITIES, FEATURES
from sessionstore_testkit.snapshots.store import Store

SUITE = Suite(
    groups=(
        *(basics, atomicity, races, lifecycle, branching, values, ids, shards),
        *(shared, watch, tenants, pruning, single_branch, shard_size, ttl, conditional),
        *(history, sessions, delete),
    ),
    client=Store,
    capabilities=CAPABILITIES,
    features=FEATURES,
)
