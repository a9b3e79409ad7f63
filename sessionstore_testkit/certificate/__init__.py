"""The certificate: a run's findings, as JSON, Markdown or one HTML page."""

from sessionstore_testkit.certificate.model import (
    Certificate,
    Event,
    Failure,
    Outcome,
    RuleResult,
    StoreResult,
    Verdict,
)
from sessionstore_testkit.certificate.render import SUFFIXES, write

__all__ = [
    "SUFFIXES",
    "Certificate",
    "Event",
    "Failure",
    "Outcome",
    "RuleResult",
    "StoreResult",
    "Verdict",
    "write",
]
