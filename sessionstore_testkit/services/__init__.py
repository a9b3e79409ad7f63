"""Database servers and emulators for tests, which start themselves and stop with the run."""

from .catalogue import NAMES, start
from .service import Service, ServiceError

__all__ = ["NAMES", "Service", "ServiceError", "start"]
