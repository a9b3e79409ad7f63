"""Database servers and emulators for tests, which start themselves and stop with the run."""

from .catalogue import NAMES, start
from .proxy import Proxy
from .service import Service, ServiceError

__all__ = ["NAMES", "Proxy", "Service", "ServiceError", "start"]
