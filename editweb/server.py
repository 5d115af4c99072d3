"""Running the editor on this computer, until it is told to stop."""

import signal
import socket
import tempfile
import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from types import FrameType

import uvicorn

from editbase.cli import on_interrupt
from editbase.errors import UserError
from editweb.api import make_app
from editweb.editors import Editors
from editweb.guard import Guard
from editweb.workspace import Workspace


class Server(uvicorn.Server):
    def __init__(self, guard: Guard, workspace: Workspace) -> None:
        super().__init__(uvicorn.Config(guard, log_level="warning", ws="none", lifespan="off", proxy_headers=False))
        self._workspace, self._warned = workspace, list[str]()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        unsaved = [document.name for document in list(self._workspace.documents.values()) if document.unsaved]
        if unsaved and unsaved != self._warned:
            print(f"\nNot saved: {', '.join(unsaved)}.", flush=True)
            self._warned = unsaved
            if sig == signal.SIGINT:
                print("Save them in the browser, or press Ctrl-C again to lose those edits.", flush=True)
                return
        super().handle_exit(sig, frame)


def serve(flags: Namespace) -> None:
    editors, out = Editors(flags.run, flags.inpainter), flags.out or (flags.folder or Path()) / "edited"
    with _listener(flags.port) as listener, tempfile.TemporaryDirectory(prefix="sceneedit-") as scratch:
        workspace = Workspace(flags.folder, out, Path(scratch), editors)
        guard, address = Guard(make_app(workspace)), f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(
            f"The editor is at {address}/?token={guard.token}\nEdits are saved in {out}. Ctrl-C stops it.", flush=True
        )
        (warming := threading.Thread(target=editors.warm_up)).start()
        if not flags.no_browser:
            threading.Thread(target=webbrowser.open, args=[f"{address}/?launch={guard.launch}"], daemon=True).start()
        with suppress(KeyboardInterrupt), on_interrupt():
            Server(guard, workspace).run([listener])
        workspace.job.stop(wait=True)
        warming.join()


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(f"Cannot listen on port {port} ({error.strerror}): give another --port, or none.") from error
