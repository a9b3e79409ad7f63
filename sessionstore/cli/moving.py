"""`init`, `export`, `import` and `copy`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sessionstore import operations
from sessionstore.cli.arguments import (
    AllTenants,
    OnlyPrefix,
    Prefix,
    Url,
    UsageError,
    connect,
    is_url,
    url_and_one,
)
from sessionstore.cli.progress import conclude, working
from sessionstore.cli.terminal import count, warn
from sessionstore.core.options import DEFAULT_TENANT
from sessionstore.core.store import BaseStore
from sessionstore.operations import Report
from sessionstore.operations.output_file import partial_path

Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the target's snapshots where they differ.")
]


def init(
    url: Url = None,
    prefix: Prefix = None,
    print_only: Annotated[
        bool, typer.Option("--print", "--dry-run", help="Print the schema, without connecting.")
    ] = False,
) -> None:
    """Create the store's schema, or print it."""
    with connect(url, prefix, may_create=True) as store:
        if not print_only:
            store.create_schema()
            print("The store is ready.")
        elif schema := store.describe_schema():
            print(schema.rstrip())
        else:
            warn("This backend has no schema.")


def export(
    url: Url = None,
    file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="Where to write; - is standard output.")
    ] = None,
    prefix: Prefix = None,
    all_tenants: AllTenants = False,
) -> None:
    """Write snapshots as JSON Lines."""
    url, file = _url_and_path(url, file, "FILE")
    existed = file != "-" and Path(file).is_file()
    with connect(url, prefix, all_tenants) as store:
        with working("Exporting") as progress:
            report = operations.export_sessions(
                store,
                sys.stdout.buffer if file == "-" else file,
                all_tenants=all_tenants,
                progress=progress,
            )
        if prefix is None and not all_tenants:
            _note_other_tenants(store)
    if existed and report.problems:
        warn(f"{file} was kept. What could be read is in {partial_path(file)}.")
    conclude(report, f"Exported {_amount(report)}.", err=True)


def import_(
    url: Url = None,
    path: Annotated[
        str | None,
        typer.Argument(metavar="PATH", help="JSON Lines, a folder, or - for standard input."),
    ] = None,
    prefix: Annotated[
        str | None,
        typer.Option(metavar="TENANT", help="Into this tenant. Default: as the input says."),
    ] = None,
    all_tenants: AllTenants = False,
    overwrite: Overwrite = False,
) -> None:
    """Read an export, or a folder of Genkit's file store."""
    url, path = _url_and_path(url, path, "PATH")
    with (
        connect(url, prefix, all_tenants, may_create=True) as store,
        working("Importing") as progress,
    ):
        report = operations.import_sessions(
            store,
            sys.stdin.buffer if path == "-" else path,
            all_tenants=prefix is None,
            tenant=prefix,
            overwrite=overwrite,
            progress=progress,
        )
    conclude(report, f"Imported {_amount(report)}.")


def copy(
    source: Annotated[
        str | None, typer.Argument(metavar="SOURCE", help="A URL. Default: SESSIONSTORE_URL.")
    ] = None,
    target: Annotated[str | None, typer.Argument(metavar="TARGET", help="A URL.")] = None,
    prefix: OnlyPrefix = None,
    all_tenants: AllTenants = False,
    to_prefix: Annotated[
        str | None, typer.Option(metavar="TENANT", help="The tenant's name in the target.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Copy one tenant, or all, from one store to another."""
    if target is None:
        source, target = None, source
    if target is None:
        raise UsageError("TARGET is missing")
    if to_prefix is not None and prefix is None:
        raise UsageError(f"--to-prefix needs --prefix, such as --prefix {DEFAULT_TENANT}")
    with (
        connect(source, prefix, all_tenants) as old,
        connect(target, prefix if to_prefix is None else to_prefix, may_create=True) as new,
        working("Copying") as progress,
    ):
        report = operations.copy_sessions(
            old, new, all_tenants=prefix is None, overwrite=overwrite, progress=progress
        )
    conclude(report, f"Copied {_amount(report)}.")


def _note_other_tenants(store: BaseStore) -> None:
    """Keep someone who named no tenant from believing that they covered the whole store."""
    if others := sum(tenant != DEFAULT_TENANT for tenant in store.list_tenants()):
        warn(f"The store has {count(others, 'other tenant')}, which --all-tenants includes.")


def _url_and_path(first: str | None, second: str | None, name: str) -> tuple[str | None, str]:
    url, path = url_and_one(first, second, name)
    if is_url(path):
        raise UsageError(f"{name} is a path, not a URL: between two stores, use copy")
    if not path:
        raise UsageError(f"{name} is empty")
    return url, path


def _amount(report: Report) -> str:
    unchanged = f" ({report.unchanged:,} already there)" if report.unchanged else ""
    amount = f"{count(report.snapshots, 'snapshot')} of {count(report.sessions, 'session')}"
    if len(report.tenants) > 1:
        amount += f" in {count(len(report.tenants), 'tenant')}"
    elif report.tenants - {DEFAULT_TENANT}:
        amount += f" in tenant {min(report.tenants)!r}"
    return amount + unchanged
