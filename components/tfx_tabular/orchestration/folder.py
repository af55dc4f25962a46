"""The folder of a run, and where things are in it. It loads no TFX."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tfx_tabular import stored
from tfx_tabular.errors import DataError, TabularError
from tfx_tabular.tables import files
from tfx_tabular.tables.documents import read_document

_OWN = {"artifacts", "metadata.sqlite", "run.log", "summary.json"}
_SUGGESTED = "# Suggested by tfx-tabular. To change it, edit it and pass it with --plan. Checksum: "


@dataclass(frozen=True)
class RunFolder:
    path: str

    def __truediv__(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}"

    @property
    def has_summary(self) -> bool:
        return files.exists(self / "summary.json")

    def summary(self) -> dict[str, Any]:
        if not self.has_summary:
            raise DataError(f"{self.path} is not the folder of a finished run: it has no summary.json.")
        return read_document(self / "summary.json")

    def here(self, uri: str) -> str:
        """Where an artifact is now, even if the folder has been moved since it was made."""
        _, found, inner = uri.rpartition("/artifacts/")
        return self / f"artifacts/{inner}" if found and files.exists(self / f"artifacts/{inner}") else uri

    def fitted_plan(self) -> str:
        """That of the model that `predict` uses or, where none has been pushed, of the last run."""
        summary, served = self.summary(), os.path.basename(self.served or "")
        return f"{self.here(summary.get('findings_by_version', {}).get(served, summary['artifacts']['findings']))}/plan"

    def versions(self) -> list[str]:
        """The pushed models, oldest first."""
        names = sorted(filter(str.isdigit, files.children(self / "serving")), key=int)
        return [self / f"serving/{name}" for name in names if files.exists(self / f"serving/{name}/saved_model.pb")]

    @property
    def served(self) -> str | None:
        return next(reversed(self.versions()), None)

    def model(self) -> str:
        """The latest pushed model. A model's own folder stands for itself."""
        if files.exists(self / "saved_model.pb"):
            return self.path
        if not files.is_folder(self.path):
            raise DataError(f"{self.path}: no such folder.")
        if served := self.served:
            return served
        reasons = self.summary().get("reasons", []) if self.has_summary else []
        raise DataError(" ".join([f"{self.path} holds no pushed model.", *reasons]))

    def check(self) -> None:
        if files.exists(self.path) and not files.is_folder(self.path):
            raise TabularError(f"{self.path} is a file, but a run needs a folder.", "Choose another --out.")
        names = {name for name in files.children(self.path) if not name.startswith(".")}
        if names and not names & _OWN:
            raise TabularError(f"{self.path} holds other files than a run's.", "Choose a new or empty folder.")
        if self.has_summary:
            # A damaged summary is simply written again, but a newer release's folder is not ours to change.
            with contextlib.suppress(stored.Damaged):
                self.summary()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """For one run at a time. It clears away a push that was cut short."""
        self.check()
        with files.locked(self.path, busy=f"Another run is using {self.path}. Wait for it, or choose another --out."):
            for name in files.children(self / "serving"):
                if name.startswith(".") and name.endswith(".partial"):
                    files.remove(self / f"serving/{name}")
            yield

    def save_suggestion(self, text: str) -> str:
        """Gives its path. It never replaces a plan that somebody has edited."""
        path = self / "plan.yaml"
        if files.exists(path):
            first, _, rest = files.read(path).decode(errors="replace").partition("\n")
            path = path if first == _SUGGESTED + _checksum(rest) else self / "suggested-plan.yaml"
        files.write(path, f"{_SUGGESTED}{_checksum(text)}\n{text}".encode())
        return path


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
