"""What the cluster's controllers have said about the objects of one namespace."""

import functools
from collections.abc import Mapping
from datetime import datetime

from ._client import EVENT, Client, Kind, ignoring
from ._objects import KubeObject, dig


def seconds_of(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


def last_seen(event: KubeObject) -> float:
    repeated = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp")
    return seconds_of(repeated or event.get("eventTime"))


def repeated_for(event: KubeObject) -> float:
    """Seconds from its first occurrence to its latest, by the reporter's own clock."""
    return last_seen(event) - seconds_of(event.get("firstTimestamp") or event.get("eventTime"))


def readable(
    client: Client, kind: Kind, namespace: str, labels: Mapping[str, str] | None = None
) -> list[KubeObject]:
    """Evidence that we may lack the right to read. Without it the wait just goes on."""
    with ignoring(403, 404):
        return list(client.each(kind, namespace, labels))
    return []


class Events:
    """Read at most once, and only if asked for."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace

    @functools.cached_property
    def all(self) -> list[KubeObject]:
        """Oldest first."""
        return sorted(readable(self._client, EVENT, self._namespace), key=last_seen)

    def of(self, item: KubeObject, *reasons: str) -> list[KubeObject]:
        """With no reasons, all of its events."""
        uid = item["metadata"]["uid"]
        return [
            event
            for event in self.all
            if event["involvedObject"].get("uid") == uid
            and (not reasons or event.get("reason") in reasons)
        ]
