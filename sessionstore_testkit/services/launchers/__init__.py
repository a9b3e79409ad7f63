"""Programs that run in processes of their own."""

from pathlib import Path

DIRECTORY = Path(__file__).parent
