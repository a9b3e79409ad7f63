"""A proxy in front of each node of a Redis cluster, all failing together."""

from urllib.parse import urlsplit

from redis.cluster import RedisCluster

from sessionstore_testkit.services import Proxy


class ClusterProxy:
    """Clients made from `url` are kept from learning the nodes' real addresses."""

    def __init__(self, backend, first, monkeypatch):
        from_url, self.url = RedisCluster.from_url, first.url
        with from_url(backend.url.replace("+cluster", "")) as client:
            ports = {node.port for node in client.get_nodes()}
        self._proxies = {urlsplit(backend.url).port: first}
        for port in ports - self._proxies.keys():
            self._proxies[port] = backend.stack.enter_context(Proxy(f"127.0.0.1:{port}"))

        def connect(url, **options):
            if urlsplit(url).port == first.port:
                options["address_remap"] = self._remap
            return from_url(url, **options)

        monkeypatch.setattr(RedisCluster, "from_url", connect)

    def drop_reply(self, skip, *, meanwhile):
        """Count round trips over all the nodes, since any of them may get the commit."""
        first, *others = proxies = self._proxies.values()

        def once():
            for proxy in proxies:
                proxy._drop = None
            meanwhile()

        fired = first.drop_reply(skip, meanwhile=once)
        for proxy in others:
            proxy._drop = first._drop
        return fired

    def _remap(self, address):
        host, port = address
        return host, self._proxies[port].port if port in self._proxies else port

    def __getattr__(self, fault):
        return lambda: [getattr(proxy, fault)() for proxy in self._proxies.values()]
