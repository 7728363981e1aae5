"""File dialogs of the panels. `kinds` is a Qt filter such as 'Tables (*.csv)'."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _


def askForFile(title: str, folder: Path, kinds: str) -> str:
    """Empty if the user cancels."""
    return qt.QFileDialog.getOpenFileName(
        slicer.util.mainWindow(), title, str(folder), f"{kinds};;{_('All files')} (*)"
    )


def askWhereToSave(title: str, proposal: Path, kinds: str, mayReplace: bool = True) -> Path | None:
    """The dialog adds the ending itself, so that its question about replacing a file is about the right one."""
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title, str(proposal), kinds)
    dialog.acceptMode = qt.QFileDialog.AcceptSave
    dialog.defaultSuffix = proposal.suffix[1:]
    dialog.setOption(qt.QFileDialog.DontConfirmOverwrite, not mayReplace)
    path = Path(dialog.selectedFiles()[0]) if dialog.exec_() else None
    dialog.deleteLater()
    return path


def askForReportFolder(start: Path, pageName: str) -> Path | None:
    """A folder for a report and its files, after asking if one is there already."""
    chosen = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Folder for the report"), str(start))
    question = _("That folder already holds a report. Replace it?")
    if chosen and (not Path(chosen, pageName).exists() or slicer.util.confirmOkCancelDisplay(question, "LungRisk")):
        return Path(chosen)
    return None
