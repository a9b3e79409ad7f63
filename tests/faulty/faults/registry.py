"""The list of faulty stores."""

FAULTY = {}
"""Each store, with the rule groups that may catch it, the likeliest first."""


def caught_by(*groups):
    def register(store):
        FAULTY[store] = groups
        return store

    return register
