"""MySQL URLs, as SQLAlchemy, Django and the `mysql` client write them."""

import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_to_bytes

from pydantic import TypeAdapter
from pymysql.charset import charset_by_name

from sessionstore.backends.remote.arguments import split_url
from sessionstore.contract.errors import InvalidArgumentError

_flag = TypeAdapter(bool).validate_python


def _charset(name: str) -> str:
    if not charset_by_name(name):
        raise ValueError
    return name


_SSL_MODES: dict[str, dict[str, Any]] = {
    "disabled": {"ssl_disabled": True},
    "preferred": {},
    "required": {"ssl": True},
    "verify_ca": {"ssl_verify_cert": True, "ssl_verify_identity": False},
    "verify_identity": {"ssl_verify_cert": True, "ssl_verify_identity": True},
}
_ALIASES = {
    "socket": "unix_socket",
    "sslmode": "ssl_mode",
    "ssl_check_hostname": "ssl_verify_identity",
}
_TEXTS = "user password database unix_socket bind_address program_name init_command"
_FILES = "read_default_file read_default_group ssl_ca ssl_cert ssl_key ssl_key_password"
_PARAMETERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(f"{_TEXTS} {_FILES} collation sql_mode".split(), str),
    **dict.fromkeys(["connect_timeout", "read_timeout", "write_timeout"], float),
    **dict.fromkeys(["ssl", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity"], _flag),
    "charset": _charset,
    "ssl_mode": lambda mode: _SSL_MODES[mode.lower().replace("-", "_")],
}


def connect_arguments(url: str) -> dict[str, Any]:
    """Give the arguments of `pymysql.connect`, or raise ValueError or KeyError."""
    parts = split_url(url)
    if parts.scheme.partition("+")[0] not in ("mysql", "mariadb"):
        raise ValueError
    arguments: dict[str, Any] = {
        "host": parts.hostname,
        "port": parts.port,
        "user": unquote(parts.username or ""),
        "password": unquote_to_bytes(parts.password or ""),
        "database": unquote(parts.path.removeprefix("/")),
    }
    for written, value in parse_qsl(parts.query):
        name = written.lower().replace("-", "_")
        name = _ALIASES.get(name, name)
        arguments[name] = _PARAMETERS[name](value)
    if not arguments["database"]:
        raise InvalidArgumentError("the URL names no database: expected mysql://HOST/DATABASE")
    arguments |= arguments.pop("ssl_mode", {})
    # PyMySQL checks no name without a CA file, and with only a CA file checks nothing at all.
    if arguments.get("ssl_verify_identity") and "ssl_ca" not in arguments:
        arguments["ssl_ca"] = ssl.get_default_verify_paths().cafile
        if not arguments["ssl_ca"]:
            raise InvalidArgumentError("this system has no CA file: add ssl_ca=PATH to the URL")
    if "ssl_ca" in arguments:
        arguments.setdefault("ssl_verify_cert", True)
    if arguments.pop("ssl", False):
        arguments["ssl"] = {"check_hostname": False}
    return arguments
