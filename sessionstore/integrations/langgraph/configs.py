"""The store's `context`, as LangGraph's configs carry it."""

from typing import Any, cast

from langchain_core.runnables import RunnableConfig

from sessionstore.contract.models import Context


class _ReadConfig(dict[str, Any]):
    """A checkpoint's config that remembers who read it, and is a plain dict when copied."""

    context: Context | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def with_context(config: RunnableConfig, context: Context | None) -> RunnableConfig:
    """Attach a context: `get_state` asks for a `DeltaChannel`'s writes with this config alone."""
    remembering = _ReadConfig(config)
    remembering.context = context
    return cast(RunnableConfig, remembering)


def context_of(config: RunnableConfig | None) -> Context:
    """Give a config's `configurable`, over the context that its checkpoint was read with."""
    return {
        **(getattr(config, "context", None) or {}),
        **((config or {}).get("configurable") or {}),
    }
