"""`python -m ... URL THREAD NAME` stores writes from several threads, once all writers are up."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

from sessionstore import open_store
from sessionstore.integrations.langgraph import LangGraphSaver

WRITERS, TASKS = 2, 20


def value_of(task):
    """Large and alike, so that one write is stored as an edit of another."""
    return "shared " * 300 + task


def main(url, thread_id, name):
    config = {"configurable": {"thread_id": thread_id, "checkpoint_id": "1"}}
    with open_store(url) as store, ThreadPoolExecutor(4) as pool:
        saver = LangGraphSaver(store)
        store.append(f"ready-{thread_id}", [{"name": name}])
        while len(store.get_messages(f"ready-{thread_id}")) < WRITERS:
            time.sleep(0.02)
        tasks = [f"{name}-{n}" for n in range(TASKS)]
        list(pool.map(lambda t: saver.put_writes(config, [("out", value_of(t))], t), tasks))
    print("null")


if __name__ == "__main__":
    main(*sys.argv[1:])
