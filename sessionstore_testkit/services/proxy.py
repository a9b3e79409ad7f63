"""A TCP proxy on loopback that makes a network slow or faulty on demand."""

import asyncio
import re
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from .process import HOST, free_port
from .service import ServiceError

_ADDRESS = re.compile(r"(?<![\w.-])(?:127\.0\.0\.1|localhost):(\d+)")
_CHUNK = 1 << 18
# A server may say something (an HTTP/2 window update, say) before it has done the work.
_LINGER_SECONDS = 0.05


@dataclass
class _Drop:
    skip: int
    meanwhile: Callable[[], object] | None
    fired: threading.Event


@dataclass(eq=False)
class _Link:
    """One client's connection, and ours to the server on its behalf."""

    client: asyncio.StreamWriter
    server: asyncio.StreamWriter
    answered: bool = True
    drop: _Drop | None = None
    lost_data: bool = False

    def cut(self) -> None:
        self.client.transport.abort()
        self.server.transport.abort()


class Proxy:
    """Stands between a client and the server at a loopback URL. Give the client `proxy.url`.

    It knows no protocol. A round trip is a connection's client starting to send, at first or after
    the server has; `delay` seconds are added to each.
    """

    def __init__(self, url: str, *, delay: float = 0.0) -> None:
        found = _ADDRESS.search(url)
        if not found:
            raise ServiceError("A proxy needs a URL that holds 127.0.0.1:PORT or localhost:PORT.")
        self._server_port, self.port = int(found[1]), free_port()
        self.url = url.replace(found[0], f"{HOST}:{self.port}")
        self.delay = delay
        self.round_trips = 0
        self._links: set[_Link] = set()
        self._listener: asyncio.Server | None = None
        self._swallowing = False
        self._drop: _Drop | None = None

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)
        self._thread.start()
        self.heal()
        return self

    def __exit__(self, *exception: object) -> None:
        self._call(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def drop_reply(
        self, skip: int = 0, *, meanwhile: Callable[[], object] | None = None
    ) -> threading.Event:
        """After `skip` round trips, deliver a request, withhold its reply and cut its connection.

        `meanwhile` runs once the server has replied, while the client still waits. The event that
        is returned is set when the reply is withheld.
        """
        self._drop = drop = _Drop(skip, meanwhile, threading.Event())
        return drop.fired

    def cut(self) -> None:
        """Break every open connection. New ones work."""
        self._call(self._cut())

    def refuse(self) -> None:
        """Break every open connection, and refuse new ones until `heal`."""
        self._call(self._refuse())

    def black_hole(self) -> None:
        """Accept connections and data, and pass nothing on, until `heal`."""
        self._swallowing = True

    def heal(self) -> None:
        """End every fault. Connections that lost data are cut."""
        self._call(self._heal())

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _cut(self) -> None:
        for link in self._links:
            link.cut()

    async def _refuse(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
        await self._cut()

    async def _heal(self) -> None:
        self._swallowing, self._drop = False, None
        for link in self._links:
            if link.lost_data:
                link.cut()
        if not self._listener:
            self._listener = await asyncio.start_server(self._serve, HOST, self.port, limit=_CHUNK)

    async def _shut_down(self) -> None:
        await self._refuse()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(tasks)
        await self._loop.shutdown_default_executor()

    async def _serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        try:
            replies, server = await asyncio.open_connection(HOST, self._server_port, limit=_CHUNK)
        except OSError:
            client.transport.abort()
            return
        link = _Link(client, server)
        if not self._listener:  # It was accepted just before `refuse`.
            link.cut()
        self._links.add(link)
        await asyncio.gather(self._pass_requests(link, requests), self._pass_replies(link, replies))
        self._links.remove(link)

    async def _pass_requests(self, link: _Link, requests: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await requests.read(_CHUNK):
                if link.answered:
                    await self._begin_round_trip(link)
                await self._forward(link, link.server, data)
        link.server.close()

    async def _begin_round_trip(self, link: _Link) -> None:
        link.answered = False
        self.round_trips += 1
        if drop := self._drop:
            drop.skip -= 1
            if drop.skip < 0:
                link.drop, self._drop = drop, None
        if self.delay:
            await asyncio.sleep(self.delay)

    async def _pass_replies(self, link: _Link, replies: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await replies.read(_CHUNK):
                if link.drop:
                    await self._withhold(link, link.drop)
                    break
                link.answered = True
                await self._forward(link, link.client, data)
        link.client.close()

    async def _withhold(self, link: _Link, drop: _Drop) -> None:
        drop.fired.set()
        try:
            await asyncio.sleep(_LINGER_SECONDS)
            if drop.meanwhile:
                await asyncio.to_thread(drop.meanwhile)
        finally:
            link.cut()

    async def _forward(self, link: _Link, to: asyncio.StreamWriter, data: bytes) -> None:
        if self._swallowing:
            link.lost_data = True
        elif not link.lost_data:
            to.write(data)
            await to.drain()
