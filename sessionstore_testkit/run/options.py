"""The names of the options. Every pytest run loads this, so it imports nothing."""

REPEATED = {
    "sessionstore": (
        "TARGET",
        "certify a store: module:Class (or a factory or context manager), a reference store's "
        "name, or its URL; repeat to compare stores",
    ),
    "sessionstore-arg": ("KEY=VALUE", "a further argument for the target"),
    "sessionstore-require": ("NAMES", "capabilities that must be offered, such as shared,watch"),
    "sessionstore-report": ("FILE", "write the certificate, as .json, .md or .html"),
}
SINGLE = {
    "sessionstore-profile": ("NAME", "how many examples: quick, standard (default) or thorough"),
    "sessionstore-known": ("FILE", "known failures, one a line: GROUP::RULE and then a reason"),
    "sessionstore-seed": ("SEED", "the seed of generated examples: a number (default 0) or random"),
    "sessionstore-timeout": ("SECONDS", "when a call counts as hung (default 15)"),
    "sessionstore-bridge": ("NAME", "the store's protocol, if it is not recognised"),
}


def ini_key(option: str) -> str:
    """The ini key of an option, which is also its name in `config.option`."""
    return option.replace("-", "_")
