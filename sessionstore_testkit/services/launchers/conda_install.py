"""Install a package from conda-forge. Usage: conda_install.py SPEC PREFIX DOWNLOADS.

A process of its own, so that Ctrl-C ends it at once and py-rattler's threads stay out of a test run
that may fork. Progress goes to standard error, and the cause of a failure to standard output.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def fetch(spec: str, prefix: str, downloads: str) -> None:
    gateway = Gateway(cache_dir=Path(downloads, "index"))
    records = await solve(
        ["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect()
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"sessionstore: fetching {len(records)} packages ({megabytes:.0f} MB)", file=sys.stderr)
    await install(records, prefix, cache_dir=Path(downloads, "packages"))


if __name__ == "__main__":
    try:
        asyncio.run(fetch(*sys.argv[1:]))
    except Exception as error:  # py-rattler's errors share no base class.
        print(*str(error).split(), flush=True)
        os._exit(1)
    os._exit(0)  # Its threads may still be calling into the interpreter, so skip finalisation.
