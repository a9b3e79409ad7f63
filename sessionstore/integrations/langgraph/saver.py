"""LangGraph's checkpointer interface. Each async method is one hop onto its synchronous twin."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from sessionstore.contract.errors import FailedPreconditionError, InvalidArgumentError
from sessionstore.contract.models import Context
from sessionstore.conversations.stores import AnyStore, sync_store
from sessionstore.core.aio import AsyncStore
from sessionstore.core.twins import awaited, iterated
from sessionstore.integrations.langgraph import deltas
from sessionstore.integrations.langgraph.configs import context_of, with_context
from sessionstore.integrations.langgraph.log import Log
from sessionstore.integrations.langgraph.message_lists import CLASSES
from sessionstore.integrations.langgraph.records import Codec, Record, Saved, Write
from sessionstore.integrations.langgraph.threads import Replicas, Thread
from sessionstore.integrations.rebuilding import Memo

_PREFIX = "langgraph:"


class LangGraphSaver(BaseCheckpointSaver[Any]):
    """A checkpointer for `invoke` and `ainvoke` alike.

    The store's `context` is the run's `config["configurable"]`; methods with no config take
    `context=`. About `cache_size` bytes of threads stay in memory, checked on every read.
    """

    def __init__(
        self,
        store: AnyStore,
        *,
        serde: SerializerProtocol | None = None,
        cache_size: int = 128 * 2**20,
    ) -> None:
        super().__init__(serde=serde)
        self.store = sync_store(store)
        self._replicas = Replicas(cache_size)
        self._memo = Memo(self.store.settings.cache_size, CLASSES)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Give the checkpoint that `config` names, or its namespace's latest."""
        thread, namespace, checkpoint_id = self._address(config)
        log = thread.recent()
        if checkpoint_id and log.archive and not log.find(namespace, checkpoint_id):
            log = thread.whole()
        saved = log.find(namespace, checkpoint_id)
        return _to_tuple(thread, log, saved) if saved else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """Give the matching checkpoints, newest first: of all threads, if `config` names none."""
        wanted = config.get("configurable") or {} if config else {}
        namespace, checkpoint_id = wanted.get("checkpoint_ns"), wanted.get("checkpoint_id")
        before_id = get_checkpoint_id(before) if before else None

        def matches(thread: Thread) -> Iterator[tuple[Thread, Log, Saved]]:
            log = thread.whole()
            for saved in log.checkpoints():
                if (
                    namespace in (None, saved.namespace)
                    and (not checkpoint_id or saved.id == checkpoint_id)
                    and (not before_id or saved.id < before_id)
                    and (not filter or _has(thread.codec.loads(saved.metadata), filter))
                ):
                    yield thread, log, saved

        if wanted.get("thread_id") is None:
            threads = self._all_threads(context_of(config))
        else:
            threads = iter([self._thread(wanted["thread_id"], context_of(config))])
        found = (match for thread in threads for match in matches(thread))
        if limit is None:
            newest = sorted(found, key=lambda match: match[2].id, reverse=True)
        else:
            newest = heapq.nlargest(limit, found, key=lambda match: match[2].id)
        for match in newest:
            yield _to_tuple(*match)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Store a checkpoint, writing only the bytes that its parent does not have."""
        thread, namespace, parent_id = self._address(config)
        dumps = thread.codec.dumps
        header = dumps({**checkpoint, "channel_values": None})
        described = dumps(get_checkpoint_metadata(config, metadata))

        def fill(log: Log, record: Record) -> None:
            saved = Saved(namespace, checkpoint["id"], parent_id, header, described, {})
            parent = log.parent(saved)
            inherited = parent.channels if parent else {}
            for name, value in checkpoint["channel_values"].items():
                version = checkpoint["channel_versions"].get(name)
                old_version, stored = inherited.get(name, (None, None))
                unchanged = version is not None and version == old_version
                # A small value is written anew, so the record takes nothing unchecked from `log`.
                shared = stored and isinstance(stored[1], int) and name not in new_versions
                if not (stored and unchanged and shared):
                    stored = log.add_value(record, name, dumps(value), stored)
                saved.channels[name] = version, stored
            record.checkpoints.append(saved)

        thread.commit(fill, (namespace, parent_id) if parent_id else None)
        return _config(thread, namespace, checkpoint["id"])

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Store a task's writes, whether or not their checkpoint has arrived."""
        thread, namespace, checkpoint_id = self._address(config)
        if not checkpoint_id:
            raise InvalidArgumentError("put_writes needs a checkpoint_id in its config")
        blobs = [(channel, thread.codec.dumps(value)) for channel, value in writes]

        def fill(log: Log, record: Record) -> None:
            for index, (channel, blob) in enumerate(blobs):
                position = WRITES_IDX_MAP.get(channel, index)
                value = log.add_value(record, channel, blob)
                record.writes.append(
                    Write(namespace, checkpoint_id, task_id, position, task_path, channel, value)
                )

        if blobs:
            thread.commit(fill, may_ride=True)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """Give what each `DeltaChannel` is rebuilt from. Raise if part of that is gone."""
        thread, namespace, checkpoint_id = self._address(config)
        for read in (thread.recent, thread.whole):
            log = read()
            saved = log.find(namespace, checkpoint_id)
            if saved and (found := deltas.history(log, thread.codec, saved, channels)) is not None:
                return found
        if saved:
            raise FailedPreconditionError(
                f"checkpoint {saved.id!r} has a DeltaChannel whose earlier writes are gone: "
                "the thread expired, or was deleted or pruned, while it was in use"
            )
        return {name: DeltaChannelHistory(writes=[]) for name in channels}

    def get_next_version(self, current: int | str | None, channel: None) -> int | str:
        """Count up. A thread that was copied from another saver keeps that one's text versions."""
        if isinstance(current, str):
            return f"{int(current.partition('.')[0]) + 1:032}"
        return (current or 0) + 1

    def delete_thread(self, thread_id: str, *, context: Context | None = None) -> None:
        """Erase a thread in all its namespaces."""
        self._thread(thread_id, context).delete()

    def copy_thread(
        self, source_thread_id: str, target_thread_id: str, *, context: Context | None = None
    ) -> None:
        """Add every checkpoint and write of one thread to another, in one commit."""
        log = self._thread(source_thread_id, context).whole()
        self._thread(target_thread_id, context).add_all(log.rewritten(log.checkpoints()))

    def prune(
        self,
        thread_ids: Sequence[str],
        *,
        strategy: str = "keep_latest",
        context: Context | None = None,
    ) -> None:
        """Erase all but each namespace's latest checkpoint and what a `DeltaChannel` needs."""
        if strategy not in ("keep_latest", "delete"):
            raise InvalidArgumentError(f"strategy is 'keep_latest' or 'delete', not {strategy!r}")
        codec = Codec(self.serde, self._memo)
        for thread_id in _ids("thread_ids", thread_ids):
            thread = self._thread(thread_id, context)
            if strategy == "delete":
                thread.delete()
            else:
                thread.retain(lambda log: deltas.with_needed_ancestors(log, codec, log.latest()))

    def delete_for_runs(self, run_ids: Sequence[str], *, context: Context | None = None) -> None:
        """Erase these runs' checkpoints, unless a `DeltaChannel` of a later run needs them."""
        runs, codec = _ids("run_ids", run_ids), Codec(self.serde, self._memo)

        def others(log: Log) -> Sequence[Saved]:
            kept = [
                saved
                for saved in log.checkpoints()
                if str(codec.loads(saved.metadata).get("run_id")) not in runs
            ]
            if len(deltas.with_needed_ancestors(log, codec, kept)) > len(kept):
                raise FailedPreconditionError(
                    "a later checkpoint rebuilds a DeltaChannel from these runs' writes: "
                    "delete the later runs too, or the thread"
                )
            return kept

        if runs:
            for thread in self._all_threads(context):
                thread.retain(others)

    aget_tuple = awaited(get_tuple)
    alist = iterated(list, batch_size=16)
    aput = awaited(put)
    aput_writes = awaited(put_writes)
    aget_delta_channel_history = awaited(get_delta_channel_history)
    adelete_thread = awaited(delete_thread)
    acopy_thread = awaited(copy_thread)
    aprune = awaited(prune)
    adelete_for_runs = awaited(delete_for_runs)

    def _offload(self) -> tuple[Self, AsyncStore]:
        return self, self.store.aio

    def _thread(self, thread_id: object, context: Context | None) -> Thread:
        codec = Codec(self.serde, self._memo)
        return Thread(self.store, self._replicas, codec, f"{_PREFIX}{thread_id}", context)

    def _all_threads(self, context: Context | None) -> Iterator[Thread]:
        for session_id in self.store.list_sessions(starts_with=_PREFIX, context=context):
            yield self._thread(session_id.removeprefix(_PREFIX), context)

    def _address(self, config: RunnableConfig) -> tuple[Thread, str, str | None]:
        """Give the thread, namespace and checkpoint id that a config names."""
        named = config.get("configurable") or {}
        if named.get("thread_id") is None:
            raise InvalidArgumentError('config["configurable"] needs a thread_id')
        thread = self._thread(named["thread_id"], context_of(config))
        checkpoint_id = named.get("checkpoint_id")
        return thread, named.get("checkpoint_ns") or "", str(checkpoint_id or "") or None


def _to_tuple(thread: Thread, log: Log, saved: Saved) -> CheckpointTuple:
    loads = thread.codec.loads
    checkpoint = loads(saved.header)
    checkpoint["channel_values"] = {
        name: loads(log.blob(value)) for name, (_, value) in saved.channels.items()
    }
    return CheckpointTuple(
        with_context(_config(thread, saved.namespace, saved.id), thread.context),
        checkpoint,
        loads(saved.metadata),
        _config(thread, saved.namespace, saved.parent_id) if saved.parent_id else None,
        [(w.task_id, w.channel, loads(log.blob(w.value))) for w in log.writes(saved)],
    )


def _config(thread: Thread, namespace: str, checkpoint_id: str) -> RunnableConfig:
    return {
        "configurable": {
            "thread_id": thread.session_id.removeprefix(_PREFIX),
            "checkpoint_ns": namespace,
            "checkpoint_id": checkpoint_id,
        }
    }


def _has(metadata: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(metadata.get(key) == value for key, value in wanted.items())


def _ids(name: str, ids: Sequence[str]) -> set[str]:
    if isinstance(ids, str):
        raise InvalidArgumentError(f"{name} is a list of ids, not one string")
    return set(map(str, ids))
