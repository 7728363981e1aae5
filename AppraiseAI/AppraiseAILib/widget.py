"""The AppraiseAI panel: the review, the rater, and a tab for each stage of the work."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from AppraiseAILib.form_tab import FormTab
from AppraiseAILib.logic import AppraiseAILogic, JobStarter
from AppraiseAILib.parts import REVIEW_FILES, Tab, addShortcut, askForNewReview
from AppraiseAILib.reader import Reader
from AppraiseAILib.results_tab import ResultsTab
from AppraiseAILib.study_tabs import ExpertTab, GapsTab, StudiesTab
from AppraiseAILib.team_tab import TeamTab
from lungrisk.workstation.dialogs import askForFile
from lungrisk.workstation.panel import Panel
from lungrisk.workstation.qt_runner import QtRunner
from lungrisk.workstation.widgets import plainToolTip, silently

_LAST_REVIEW, _LAST_RATER, _LAST_ROUND = (f"LungRisk/AppraiseAI/{name}" for name in ("review", "rater", "round"))


class AppraiseAIWidget(Panel):
    def setup(self) -> None:
        super().setup()
        ui = self.ui
        self._entered = False
        self.logic = AppraiseAILogic(slicer.mrmlScene, QtRunner())
        self.reader = Reader(self)
        self.studies, self.form, self.expert = StudiesTab(self), FormTab(self), ExpertTab(self)
        self.gaps, self.team, self.results = GapsTab(self), TeamTab(self), ResultsTab(self)
        self._tabs: list[Tab] = [self.studies, self.form, self.expert, self.gaps, self.team, self.results]

        self.onClick(ui.newButton, self._createReview)
        self.onClick(ui.openButton, self._openReview)
        ui.raterBox.connect("activated(int)", lambda _index: self._onRaterChanged())
        ui.raterBox.lineEdit().connect("editingFinished()", self._onRaterChanged)
        ui.raterBox.lineEdit().placeholderText = _("Your name")
        ui.raterBox.setCompleter(None)  # It would turn a new rater, Ann, into Anna.
        ui.roundBox.connect("valueChanged(int)", lambda _round: self._onRaterChanged())
        ui.tabs.connect("currentChanged(int)", lambda _index: self.act(lambda: None))
        for button, keys, redo in ((ui.undoButton, "Ctrl+Z", False), (ui.redoButton, "Ctrl+Shift+Z", True)):
            button.connect("clicked()", lambda redo=redo: self.act(lambda: self._undo(redo)))
            addShortcut(self.page, keys, button.click, children=True)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.EndImportEvent, lambda *_event: self.act(self.logic.restore))
        self.addObserver(
            scene, scene.EndCloseEvent, lambda *_event: self.logic.remember()
        )  # A review is no scene data.
        self.act(self._resume)

    def enter(self) -> None:
        self._entered = True
        self.refresh()

    def exit(self) -> None:
        self._entered = False
        self.act(lambda: None)

    def cleanup(self) -> None:
        self.exit()
        super().cleanup()
        self.logic.cleanup()
        self.reader.cleanup()

    def act(self, action: Callable[[], object]) -> None:
        """Do what the user asked, after saving what they were typing, and show the outcome."""

        def afterSaving() -> None:
            self.form.typing.save()
            self.team.typing.save()
            action()

        super().act(afterSaving)

    def run(self, start: JobStarter, onResult: Callable[[dict[str, Any]], object]) -> None:
        self.jobs.run(start, lambda result: self.act(lambda: onResult(result)))

    def showTab(self, tab: Tab) -> None:
        with silently(self.ui.tabs):
            self.ui.tabs.currentIndex = self._tabs.index(tab)

    def showQuestion(self, key: str | None = None) -> None:
        self.showTab(self.form)
        self.form.goTo(key)

    def refresh(self) -> None:
        ui, file = self.ui, self.logic.file
        ui.reviewLabel.text = file.path.name if file else _("No review is open.")
        ui.reviewLabel.toolTip = plainToolTip(str(file.path) if file else "")
        ui.undoButton.enabled = bool(file and file.can_undo)
        ui.redoButton.enabled = bool(file and file.can_redo)
        ui.tabs.enabled = file is not None
        with silently(ui.raterBox, ui.roundBox):
            ui.raterBox.clear()
            ui.raterBox.addItems(self.logic.review.raters)
            ui.raterBox.setEditText(self.logic.rater)
            ui.roundBox.value = self.logic.round
        self._tabs[ui.tabs.currentIndex].refresh()
        self.reader.refresh(self._entered)
        if file and not slicer.app.testingEnabled():
            for name, value in (
                (_LAST_REVIEW, file.path),
                (_LAST_RATER, self.logic.rater),
                (_LAST_ROUND, self.logic.round),
            ):
                qt.QSettings().setValue(name, str(value))

    def _resume(self) -> None:
        if not self.logic.restore() and not slicer.app.testingEnabled():
            settings = qt.QSettings()
            self.logic.setRater(settings.value(_LAST_RATER, ""), int(settings.value(_LAST_ROUND, 1)))
            if Path(settings.value(_LAST_REVIEW, "")).is_file():
                self.logic.openReview(settings.value(_LAST_REVIEW))

    def _createReview(self) -> None:
        if path := askForNewReview(_("New review"), self.studies.folder() / "review"):
            self.logic.createReview(path)
            self.showTab(self.studies)

    def _openReview(self) -> None:
        if path := askForFile(_("Open a review"), self.studies.folder(), REVIEW_FILES):
            self.logic.openReview(path)
            self.showTab(self.studies)

    def _onRaterChanged(self) -> None:
        rater = self.ui.raterBox.currentText, self.ui.roundBox.value
        if rater != (self.logic.rater, self.logic.round):
            self.act(lambda: self.logic.setRater(*rater))

    def _undo(self, redo: bool) -> None:
        key = self.logic.undo(redo)
        if key:
            self.form.key = key
