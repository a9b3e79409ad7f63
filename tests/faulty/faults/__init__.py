"""Sound stores with one fault each, written from the contract's text alone.

Where a docstring names a public bug report, the store has the same kind of fault, not its code.
"""

from tests.faulty.faults import (  # noqa: F401
    atomicity,
    basics,
    branching,
    cancelling,
    compound,
    expiry,
    hangs,
    ids,
    listings,
    paths,
    pruning,
    races,
    shards,
    sharing,
    statuses,
    tenants,
    values,
    watch,
)
from tests.faulty.faults.registry import FAULTY

__all__ = ["FAULTY"]
