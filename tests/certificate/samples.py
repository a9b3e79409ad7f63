from sessionstore_testkit.certificate import (
    Certificate,
    Event,
    Failure,
    Outcome,
    RuleResult,
    StoreResult,
)


def rule(outcome, name="no_lost_update", group="races", **fields):
    return RuleResult(
        group=group, name=name, sentence="No write is lost.", outcome=outcome, **fields
    )


def store(*rules, name="MyStore"):
    return StoreResult(name=name, rules=list(rules))


def run(*stores, **fields):
    return Certificate(
        versions={"sessionstore": "1.2.3"},
        profile="quick",
        seed=4711,
        stores=list(stores),
        **fields,
    )


def saying(text):
    """A certificate with this text in every field that holds text."""
    failure = Failure(
        happened=text,
        calls=[text],
        usual_cause=text,
        rerun=text,
        timeline=[Event(actor=text, text=text), Event(actor="B", text=text, kind="fault")],
    )
    untimed = failure.model_copy(update={"timeline": []})
    words = {"group": text, "sentence": text, "reason": text}
    result = StoreResult(
        name=text,
        ran_against=text,
        protocol=text,
        capabilities={text: True},
        advisories=[text],
        rules=[
            RuleResult(name=text, outcome=Outcome.FAILED, failure=failure, **words),
            RuleResult(name="known", outcome=Outcome.KNOWN_FAILURE, failure=untimed, **words),
            RuleResult(name="other", outcome=Outcome.NOT_RUN, **words),
        ],
    )
    return Certificate(
        versions={text: text}, profile=text, seed=1, partial_reason=text, stores=[result]
    )
