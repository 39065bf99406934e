"""Where a guest went on, but perhaps otherwise than on Windows."""

import logging

from tgen.emulator.faults import printable

_MOST_WARNINGS = 32

log = logging.getLogger(__name__)


class WarningList:
    """Each is logged once. A restore keeps them, so that no chunk repeats one."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def add(self, text: str) -> None:
        text = printable(text)
        if text not in self.texts and len(self.texts) < _MOST_WARNINGS:
            self.texts.append(text)
            log.warning("%s", text)
