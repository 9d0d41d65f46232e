"""A live copy of every object of one kind."""

import json
import threading
import time
from collections.abc import Callable

import urllib3

from ..kube._client import Client, ClusterError, Kind
from ..kube._objects import KubeObject


class Informer:
    def __init__(self, client: Client, kind: Kind, changed: Callable[[], None]) -> None:
        self._client = client
        self._kind = kind
        self._changed = changed
        self._by_uid: dict[str, KubeObject] = {}
        self.synced = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def items(self) -> list[KubeObject]:
        return list(self._by_uid.values())

    def by_uid(self, uid: str) -> KubeObject | None:
        return self._by_uid.get(uid)

    def _follow(self) -> None:
        while True:
            try:
                self._list_and_watch()
            except (ClusterError, urllib3.exceptions.HTTPError, ValueError):
                time.sleep(0.5)  # The API server is restarting, or the CRD is not there yet.

    def _list_and_watch(self) -> None:
        listing = self._client.request("GET", self._kind.path())
        self._by_uid = {item["metadata"]["uid"]: item for item in listing["items"]}
        self.synced.set()
        self._changed()
        query = {"watch": "true", "resourceVersion": listing["metadata"]["resourceVersion"]}
        for line in self._client.send("GET", self._kind.path(), query=query, stream=True):
            event = json.loads(line)
            if event["type"] == "ERROR":
                return
            item = event["object"]
            if event["type"] == "DELETED":
                self._by_uid.pop(item["metadata"]["uid"], None)
            else:
                self._by_uid[item["metadata"]["uid"]] = item
            self._changed()
