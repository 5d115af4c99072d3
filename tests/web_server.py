"""The browser editor in a thread, and a client of its HTTP API."""

import http.client
import json
import socket
import threading
from contextlib import closing, contextmanager

from editweb.api import make_app
from editweb.editors import Editors
from editweb.guard import Guard
from editweb.server import Server
from editweb.workspace import Workspace


class Client:
    def __init__(self, port, guard, workspace):
        self.port, self.guard, self.workspace = port, guard, workspace
        self.folder, self.out, self.site = workspace.folder, workspace.out, f"http://127.0.0.1:{port}"
        self.address = f"{self.site}/?token={guard.token}"

    def send(self, method, path, body=None, **headers):
        """The status, and the body: parsed, if it is JSON."""
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body, {"Authorization": f"Bearer {self.guard.token}"} | headers)
            content = (reply := connection.getresponse()).read()
        return reply.status, json.loads(content) if reply.headers["content-type"] == "application/json" else content

    def call(self, method, path, body=None):
        status, content = self.send(method, f"/api/{path}", body)
        assert status == 200, content
        return content


@contextmanager
def running(root):
    (root / "scratch").mkdir()
    workspace = Workspace(root / "photos", root / "photos/edited", root / "scratch", Editors([], None))
    server = Server(guard := Guard(make_app(workspace)), workspace)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield Client(listener.getsockname()[1], guard, workspace)
        finally:
            server.should_exit = True
            workspace.job.stop(wait=True)
            thread.join()
