"""The HTTP API, which `docs/browser.md` describes."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import Field
from starlette.exceptions import HTTPException as RoutingError

from data_prep.classes import class_numbers
from data_prep.images import photo_size
from editbase.errors import UserError, one_line
from editbase.files import atomic_path
from editcore.segment.objects import Object
from editweb.choices import Choice, Coordinate, Model, Picture, StaleError
from editweb.document import Document, readable
from editweb.guard import MAX_UPLOAD
from editweb.rendering import mask_overlay, picture_file
from editweb.workspace import Saving, Workspace

_STATIC = Path(__file__).with_name("static")
_THUMBNAIL = 240
Json = dict[str, Any]


class Place(Model):
    point: tuple[Coordinate, Coordinate] | None = None
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None


class Edit(Choice):
    to: str | None = None
    version: str | None = None


class FolderEdit(Saving):
    classes: list[str] = Field(min_length=1)
    keep_main: bool = False
    attached: bool = True


def make_app(workspace: Workspace) -> FastAPI:
    """It checks no token: that is the `Guard`'s work."""
    app = FastAPI(title="sceneedit", docs_url=None, redoc_url=None, openapi_url="/api/openapi.json")
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (UserError, OSError, RoutingError, RequestValidationError, Exception):
        app.add_exception_handler(kind, _error)
    editors = workspace.editors

    def document_of(photo: str) -> Document:
        if photo not in workspace.documents:
            raise HTTPException(404, "There is no such photo: reload the page.")
        return workspace.documents[photo]

    Photo = Annotated[Document, Depends(document_of)]

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/api/editor")
    def describe_editor() -> Json:
        places = {"folder": workspace.folder and readable(workspace.folder), "out": readable(workspace.out)}
        return places | {"classes": editors.classes, "targets": list(editors.targets), "max_upload": MAX_UPLOAD}

    @app.get("/api/photos")
    def list_photos() -> list[Json]:
        workspace.scan()
        return [_summary(document) for document in list(workspace.documents.values())]

    @app.post("/api/photos")
    async def upload_photo(request: Request, name: str) -> Json:
        file = workspace.upload_path(name, int(request.headers.get("content-length", 0)))
        with file.open("wb") as stream:
            async for chunk in request.stream():
                stream.write(chunk)
        return _state(await run_in_threadpool(workspace.add_upload, file))

    @app.get("/api/photos/{photo}")
    def describe_photo(document: Photo) -> Json:
        return _state(document)

    @app.get("/api/photos/{photo}/picture")
    def picture(
        document: Photo,
        version: str | None = None,
        box: Annotated[str | None, Query(pattern=r"^([0-9]{1,9},){3}[0-9]{1,9}$")] = None,
        side: Annotated[int, Query(ge=1, le=4096)] = 2048,
    ) -> Response:
        shown, window = workspace.picture(document, version), box and tuple(map(int, box.split(",")))
        content, kind = picture_file(shown.pixels, shown.profile, window, side)  # type: ignore[arg-type]
        return Response(content, media_type=kind)

    @app.get("/api/photos/{photo}/thumbnail")
    def thumbnail(document: Photo) -> Response:
        if not (file := workspace.scratch / f"{document.id}-{(version := document.version)}.jpg").exists():
            shown = workspace.picture(document, version, remember=False)
            with atomic_path(file) as draft:
                draft.write_bytes(picture_file(shown.pixels, shown.profile, None, _THUMBNAIL)[0])
        return Response(file.read_bytes(), media_type="image/jpeg")

    @app.get("/api/photos/{photo}/objects")
    def list_objects(document: Photo) -> list[Json]:
        with editors.lock:
            shown = workspace.picture(document)
            return [{"id": shown.id_of(one)} | one.report() for one in shown.objects()]

    @app.get("/api/photos/{photo}/objects/{number}")
    def outline_object(document: Photo, number: int) -> Json:
        with editors.lock:
            shown = workspace.picture(document)
            return _outlined(shown, shown.object(number))

    @app.post("/api/photos/{photo}/objects")
    def pick_object(document: Photo, place: Place) -> Json:
        if (place.point is None) == (place.box is None):
            raise UserError("Give either a point or a box.")
        with editors.lock:
            scene = (shown := workspace.picture(document)).scene
            if (one := scene.in_box(place.box) if place.box else scene.at(*place.point or ())) is None:
                raise UserError("No object is there. Point at its middle, draw a box around it, or use the brush.")
            return _outlined(shown, one)

    @app.post("/api/photos/{photo}/selection")
    def select(document: Photo, choice: Choice) -> Json:
        with editors.lock:
            selection = (shown := workspace.picture(document)).select(choice)
            lists = {"objects": selection.objects, "attached": selection.attached, "kept": selection.kept}
            ids = {key: [shown.id_of(one) for one in objects] for key, objects in lists.items()}
        return ids | {"mask": mask_overlay(selection.mask)}

    @app.post("/api/photos/{photo}/edits")
    def edit(document: Photo, edit: Edit) -> Json:
        choice = Choice(**edit.model_dump(exclude={"to", "version"}))
        if not workspace.edit(document, choice, edit.to, edit.version):
            raise UserError("Nothing would change: choose an object, or paint over an area.")
        return _state(document)

    @app.post("/api/photos/{photo}/undo")
    def undo(document: Photo) -> Json:
        workspace.move(document, -1)
        return _state(document)

    @app.post("/api/photos/{photo}/redo")
    def redo(document: Photo) -> Json:
        workspace.move(document, 1)
        return _state(document)

    @app.post("/api/photos/{photo}/save")
    def save(document: Photo, saving: Saving | None = None) -> Json:
        workspace.save(document, saving or Saving())
        return _state(document)

    @app.get("/api/photos/{photo}/output")
    def download(document: Photo) -> FileResponse:
        if not (output := document.output) or output.is_symlink() or not output.is_file():
            raise HTTPException(404, "There is no saved file: save the photo first.")
        return FileResponse(output, filename=readable(output.name))

    @app.post("/api/job")
    def start_job(request: FolderEdit) -> Json:
        class_numbers(request.classes, editors.classes)
        choice = Choice(classes=request.classes, keep=["main"] if request.keep_main else [], attached=request.attached)

        def work(document: Document) -> bool:
            changed = workspace.edit(document, choice, None, None, remember=False)
            workspace.save(document, request)
            return changed

        workspace.job.start(request.model_dump_json(), list(workspace.documents.values()), work)
        return workspace.job.report()

    @app.get("/api/job")
    def describe_job() -> Json:
        return workspace.job.report()

    @app.delete("/api/job")
    def stop_job() -> Json:
        workspace.job.stop()
        return workspace.job.report()

    return app


def _summary(document: Document) -> Json:
    steps, position = document.steps, document.position
    return {
        "id": document.id,
        "name": document.name,
        "version": document.version,
        "done": [step.label for step in steps[1 : position + 1]],
        "undone": [step.label for step in steps[position + 1 :]],
        "unsaved": document.unsaved,
        "output": document.output and readable(document.output),
    }


def _state(document: Document) -> Json:
    return _summary(document) | dict(zip(("height", "width"), photo_size(document.source), strict=True))


def _outlined(picture: Picture, one: Object) -> Json:
    return {"id": picture.id_of(one), "outline": [polygon.tolist() for polygon in one.outline()]} | one.report()


def _error(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RoutingError):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": readable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")}, 422)
    if isinstance(error, UserError):
        return JSONResponse({"error": readable(str(error))}, 409 if isinstance(error, StaleError) else 422)
    advice = "Check the folder and its free space." if isinstance(error, OSError) else "The terminal has the details."
    return JSONResponse({"error": readable(f"{one_line(error)}. {advice}")}, 500)
