"""Which packages a task still needs, and the pip command that adds them without disturbing Slicer's own."""

from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Slicer has these loaded, or was built against them.
_KEPT_AS_THEY_ARE = ("vtk", "SimpleITK", "numpy", "scipy", "pydicom", "pillow")
# Cancel must end pip itself, whose process a launcher hides.
_PIP_AFTER_ITS_PID = (
    "import os, runpy; print(os.getpid()); runpy.run_module('pip', run_name='__main__', alter_sys=True)"
)


def missingRequirements(names: Iterable[str]) -> list[str]:
    """Of the named packages, those absent or too old here, each with our version bound."""
    declared = {}
    for file in (Path(__file__).parents[1] / "requirements").glob("*.txt"):
        for line in file.read_text(encoding="utf-8").splitlines():
            requirement = Requirement(line)
            declared[canonicalize_name(requirement.name)] = requirement
    wanted = [declared[canonicalize_name(name)] for name in names]
    return [str(requirement) for requirement in wanted if not _satisfied(requirement)]


def pipArguments(requirements: Iterable[str], constraintsFile: Path) -> list[str]:
    pins = [f"{name}=={version}" for name in _KEPT_AS_THEY_ARE if (version := _installedVersion(name))]
    constraintsFile.write_text("\n".join(pins), encoding="utf-8")
    options = ["--no-input", "--disable-pip-version-check", "--prefer-binary", f"--constraint={constraintsFile}"]
    return ["-u", "-c", _PIP_AFTER_ITS_PID, "install", *options, *requirements]


def _satisfied(requirement: Requirement) -> bool:
    version = _installedVersion(requirement.name)
    return version is not None and requirement.specifier.contains(version, prereleases=True)


def _installedVersion(name: str) -> str | None:
    try:
        return metadata.version(name)  # Reading metadata imports nothing, so torch stays out of Slicer.
    except metadata.PackageNotFoundError:
        return None
