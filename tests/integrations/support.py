import asyncio
from functools import wraps


def synchronously(test):
    """Run an `async def` test on a loop of its own."""

    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run
