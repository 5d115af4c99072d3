"""The waits of the editor in the browser, over HTTP: python -m benchmarks.browser DIR

The first photo of the folder warms it up. In each other one, the largest object is pointed at, and then removed.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from data_prep.geometry import area
from editbase.tables import table


class Client:
    def __init__(self, printed: str) -> None:
        self._site, self._token = re.findall(r"(http://\S+)/\?token=(\S+)", printed)[0]
        self.waits: dict[str, list[float]] = defaultdict(list)

    def call(self, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(urllib.request.Request(f"{self._site}/api/{path}", data, headers)) as reply:
            return json.load(reply) if reply.headers.get_content_subtype() == "json" else reply.read()

    def timed(self, wait: str, *requests: tuple[Any, ...]) -> Any:
        started = time.perf_counter()
        replies = [self.call(*request) for request in requests]
        self.waits[wait].append(time.perf_counter() - started)
        return replies[0]


def edit(client: Client, photo: str) -> None:
    state, picture = client.call(photo), (f"{photo}/picture",)
    client.timed("Showing the photo", picture)
    objects = client.timed("Finding its objects", (f"{photo}/objects",))
    with suppress(urllib.error.HTTPError):  # nothing may be there
        point = {"point": [state["width"] // 4, state["height"] // 2]}
        client.timed("A click elsewhere", (f"{photo}/objects", point))
    if objects:
        choice = {"objects": [number := max(objects, key=lambda one: area(one["box"]))["id"]]}
        client.timed("An object's outline", (f"{photo}/objects/{number}",))
        client.timed("Tinting what will go", (f"{photo}/selection", choice))
        client.timed("Removing it, and showing that", (f"{photo}/edits", choice), picture)
        client.timed("Saving as PNG", (f"{photo}/save", {}))


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "editweb", sys.argv[1], "--out", out, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                client = Client(next(iter(server.stdout or ())))
                for number, photo in enumerate(client.call("photos")):
                    edit(client, f"photos/{photo['id']}")
                    if number == 0:
                        client.waits.clear()
            finally:
                server.terminate()
    rows = [[name, len(waits), f"{np.median(waits):.2f}", f"{max(waits):.2f}"] for name, waits in client.waits.items()]
    print(table(["", "photos", "median, s", "slowest, s"], rows))


if __name__ == "__main__":
    main()
