"""Background jobs for the widgets."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_anthesis.errors import AnthesisError, Cancelled, noting
from napari_anthesis.progress import Progress, Step
from napari_anthesis.widgets.worker import worker

Work = Callable[[Progress], Any]

_POLL_MS = 100


def in_worker(name: str, **arguments: Any) -> Work:
    """Return the work of calling a function of the API in the worker process."""
    return lambda progress: worker.call(name, arguments, progress)


class Job(QObject):  # type: ignore[misc]
    """Runs work in a thread. Its signals come in Qt's thread, and none after `abandon`.

    The thread touches no Qt object, so the widget may be destroyed at any time.
    """

    stepped = Signal(list)
    noted = Signal(str)
    returned = Signal(object)
    failed = Signal(str)
    cancelled = Signal()

    def __init__(self, parent: QObject, work: Work) -> None:
        super().__init__(parent)
        self._mail: list[tuple[str, Any]] = []
        self._stop = stop = threading.Event()
        self.destroyed.connect(lambda: stop.set())
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._deliver)
        self._timer.start(_POLL_MS)
        threading.Thread(target=_run, args=(work, self._mail.append, stop), daemon=True).start()

    def cancel(self) -> None:
        """Ask the work to stop at its next step."""
        self._stop.set()

    def abandon(self) -> None:
        """Cancel, and hear no more of it."""
        self.cancel()
        self._timer.stop()

    def _deliver(self) -> None:
        mail = self._mail[:]
        del self._mail[: len(mail)]
        if steps := [value for kind, value in mail if kind == "stepped"]:
            self.stepped.emit(steps)
        for kind, value in mail:
            if kind == "noted":
                self.noted.emit(value)
            elif kind != "stepped":
                self._timer.stop()
                getattr(self, kind).emit(*value)
                self.deleteLater()


def _run(work: Work, post: Callable[[tuple[str, Any]], None], stop: threading.Event) -> None:
    def progress(step: Step) -> None:
        post(("stepped", step))
        if stop.is_set():
            raise Cancelled

    try:
        with noting(lambda text: post(("noted", text))):
            post(("returned", (work(progress),)))
    except Cancelled:
        post(("cancelled", ()))
    except AnthesisError as error:
        post(("failed", (str(error),)))
    except Exception as error:
        traceback.print_exc()
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
        message = f"An unexpected fault stopped the work ({cause}). The console has the details."
        post(("failed", (message,)))
