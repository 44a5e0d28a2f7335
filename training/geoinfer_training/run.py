"""The run folder: what was asked, how far training has come, and what it produced."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from geoinfer.models.model import SHIPPED_FOLDER
from geoinfer.outputs import staged
from geoinfer.quality.report import Section, write_report
from geoinfer.version import __version__
from geoinfer_training.errors import TrainingError
from geoinfer_training.job import Job
from geoinfer_training.processes import Process, join_processes
from geoinfer_training.recipe import Settings
from geoinfer_training.run_report import run_report

RUN_VERSION = 1
RECORD = "run.json"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
MODEL = "model.onnx"
HISTORY = "history.json"
CURVES = "curves.png"
PAGE = "report.html"

_NOTES_KEY = "geoinfer"


@dataclass(frozen=True)
class Run:
    folder: Path
    seed: int
    process: Process
    request: dict[str, Any]

    def finish(self, report: dict[str, Any], sections: Sequence[Section] = ()) -> dict[str, Any]:
        """Record the report, once the weights and the model are in place. Main process only.

        `sections` are the method's own parts of the report's page.
        """
        report = {"run": str(self.folder), **report}
        history = self.folder / HISTORY
        epochs = json.loads(history.read_bytes()) if history.exists() else []
        write_report(run_report(self.request, report, epochs, sections), self.folder / PAGE, overwrite=True)
        _write_record(self.folder, self.request, report)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        return report


@contextmanager
def open_run(job: Job, settings: Settings, data: str = "") -> Iterator[Run]:
    """Start a run, or take up an unfinished one that was asked for in the same way, and seed torch.

    `data` is a digest of the training data, so that a run never resumes on other data.
    """
    request = {
        "source": job.source,
        "labels": job.labels,
        "label_field": job.label_field,
        "reading": asdict(job.reading),
        "init": job.init,
        "seed": job.seed,
        "data": data,
        "recipe": settings.model_dump(mode="json"),
    }
    request = json.loads(json.dumps(request, default=str))
    with join_processes() as process, ExitStack() as held:
        if process.is_main:
            try:
                job.folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(job.folder / ".lock", blocking=False))
            except Timeout as error:
                raise TrainingError(f"Another training is using {job.folder}. Choose another -o.") from error
            except OSError as error:
                raise TrainingError(f"Cannot write to {job.folder}: {error}. Choose another -o.") from error
            _claim(job, request)
        process.wait_for_others()
        torch.manual_seed(job.seed)
        yield Run(job.folder, job.seed, process, request)


def read_record(folder: Path) -> dict[str, Any]:
    """A run's `request` and, once it has finished, its `report`."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        version, _, _ = record["version"] + 0, record["request"], record["report"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TrainingError(
            f"{folder} has no readable {RECORD}. Give a folder that `geoinfer train` wrote."
        ) from error
    if version > RUN_VERSION:
        raise TrainingError(f"{folder} was written by a later geoinfer. Upgrade geoinfer.")
    return record


def starting_weights(init: str) -> Path:
    """The weights of a shipped model or of a finished run."""
    shipped = {path.stem: path for path in SHIPPED_FOLDER.glob("*.safetensors")}
    if init in shipped:
        return shipped[init]
    if not Path(init).is_dir():
        raise TrainingError(
            f"--init {init} names no weights. Give a run folder or one of: {', '.join(shipped)}."
        )
    if read_record(Path(init))["report"] is None:
        raise TrainingError(f"The run {init} has not finished. Repeat its command to finish it.")
    return Path(init, WEIGHTS)


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor], notes: dict[str, Any]) -> None:
    """Store tensors with notes that JSON can hold, whole or not at all."""
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with staged(path, overwrite=True) as temporary:
        temporary.write_bytes(save(plain, {_NOTES_KEY: json.dumps({"version": RUN_VERSION, **notes})}))


def load_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """What `save_tensors` stored."""
    try:
        with safe_open(path, framework="pt") as file:
            notes = json.loads((file.metadata() or {})[_NOTES_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise TrainingError(
            f"{path} holds no weights from geoinfer ({error}). Remove it or restore it from a copy."
        ) from error
    if notes["version"] > RUN_VERSION:
        raise TrainingError(f"{path} was written by a later geoinfer. Upgrade geoinfer.")
    return tensors, notes


def write_json(path: Path, content: Any) -> None:
    with staged(path, overwrite=True) as temporary:
        temporary.write_text(json.dumps(content, indent=1), encoding="utf-8")


def _claim(job: Job, request: dict[str, Any]) -> None:
    folder = job.folder
    taken = [
        name
        for name in (RECORD, CHECKPOINT, WEIGHTS, MODEL, HISTORY, CURVES, PAGE)
        if (folder / name).exists()
    ]
    if taken and not job.overwrite:
        remedy = "Choose another -o, or add --overwrite to start afresh."
        if RECORD not in taken:
            raise TrainingError(f"{folder / taken[0]} already exists. {remedy}")
        record = read_record(folder)
        if record["report"] is not None:
            raise TrainingError(f"{folder} holds a finished run. {remedy}")
        changed = [key for key in request if record["request"].get(key) != request[key]]
        if changed and CHECKPOINT in taken:
            raise TrainingError(
                f"{folder} holds an unfinished run that differs in: {', '.join(changed)}. "
                f"Repeat its command to resume it. {remedy}"
            )
    else:
        (folder / CHECKPOINT).unlink(missing_ok=True)
    _write_record(folder, request, report=None)


def _write_record(folder: Path, request: dict[str, Any], report: dict[str, Any] | None) -> None:
    write_json(
        folder / RECORD,
        {"version": RUN_VERSION, "geoinfer": __version__, "request": request, "report": report},
    )
