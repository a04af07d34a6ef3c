"""Choices that the widgets remember. None that belongs to one image is among them."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from qtpy.QtCore import QSettings
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QLineEdit

from napari_anthesis.files import own_folder


def _stored() -> QSettings:
    return QSettings(str(own_folder("widgets.ini", lasting=True)), QSettings.Format.IniFormat)


def recalled(name: str) -> str:
    """Return what was last kept under a name."""
    return str(_stored().value(name, ""))


def keep(name: str, value: object) -> None:
    """Keep a value for the next time that napari is opened."""
    _stored().setValue(name, str(value))


def remember(**controls: QLineEdit | QComboBox | QDoubleSpinBox) -> None:
    """Give controls their last values, and keep their next. A file must still be there."""
    for name, control in controls.items():
        last = recalled(name)
        if isinstance(control, QComboBox):
            control.setCurrentText(last)
            changed = control.currentTextChanged
        elif isinstance(control, QLineEdit):
            if not hasattr(control, "path") or (Path(last).is_absolute() and Path(last).exists()):
                control.setText(last)
            changed = control.textChanged
        else:
            with suppress(ValueError):
                control.setValue(float(last))
            changed = control.valueChanged
        changed.connect(lambda value, name=name: keep(name, value))
