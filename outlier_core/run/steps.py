"""The steps of a run, and what they hand to each other."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from outlier_core import report, validation
from outlier_core.errors import InputError
from outlier_core.models import pipeline
from outlier_core.models.column import Model
from outlier_core.run.cache import Cache
from outlier_core.run.outputs import documents, manifest
from outlier_core.run.outputs.folder import SUMMARY, OutputFolder
from outlier_core.run.outputs.layout import Layout
from outlier_core.run.outputs.parts import PartWriter
from outlier_core.run.passes import Scoring, Writing
from outlier_core.run.request import Notes, Progress, Request, Result
from outlier_core.run.retries import StorageError, retrying
from outlier_core.run.sampling import Draw
from outlier_core.run.workers import Threads, Workers
from outlier_core.settings import STAGES
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location
from outlier_core.sources.source import open_source
from outlier_core.stages.state import FitState


class Job(ExitStack):
    """Each step returns notes that are safe to log; cell values stay in here."""

    def __init__(self, request: Request, progress: Progress) -> None:
        super().__init__()
        self._request, self._progress = request, progress
        self._workers: Workers = Threads()
        self._state: FitState | None = None
        self._finished: list[str] = []
        self._reading = False  # from the plan until the last look at the input
        self._summary: Notes = {"resumed": [], "timings": {}}
        if request.dask:
            self._workers = _connect(request.dask)
            self.callback(self._workers.close)

    def timed(self, name: str, work: Callable[[], Notes]) -> Notes:
        """Do a step. All but the stages are mostly reading and writing, and are tried again if that fails."""
        start = time.perf_counter()
        notes = work() if name in STAGES else retrying(f"finish the {name} step", lambda: self._watched(work))
        self._summary["timings"][name] = round(time.perf_counter() - start, 3)
        return documents.strict(notes)

    def plan(self) -> Notes:
        request, pattern = self._request, Pattern.parse(self._request.source)
        self._folder.refuse_overlap(pattern, [])
        self._workers.check(pattern.base)
        source = open_source(pattern, self._workers.spread)
        self._folder.refuse_overlap(pattern, list(source.stamps))
        self._layout = Layout.of(source, request.keep, request.split)
        if request.settings:
            self._draw = Draw.of(source, request.settings)
            self.stages = pipeline.stages_of(self._draw.settings)
            self._cache = Cache(source, self._draw.settings)
            self._finished, self._state = self._cache.load()
            self.push(self._forget_unless_interrupted)
        else:
            self._saved = documents.read_model(Location.parse(request.model))
            self._saved.check(source.schema)
        validation.preflight(request.checks, source.n_rows)
        if not self._folder.claim(lambda: self._progress("wait", 0, 0)):
            raise StorageError(f"Another run has been writing {self._folder.out} for over an hour.")
        self._workers.check(self._folder.draft)
        self._source, self._reading = source, True
        return {"rows": source.n_rows, "columns": len(source.schema), "files": len(source.stamps)}

    def sample(self) -> Notes:
        def draw() -> FitState:
            table = self._draw.read(self._source, self._workers, self._counter("sample"))
            return self._draw.begin(table, self._source.schema)

        return self._once("sample", draw)

    def stage(self, name: str) -> Notes:
        def learn() -> FitState:
            assert self._state
            return pipeline.run_stage(name, self._state, self._workers.spread)

        return self._once(name, learn)

    def score(self) -> Notes:
        fit = self._state.fit if self._state else None
        n_threads = self._workers.threads_each(len(self._source.pieces))
        work = Scoring(self._model, fit, self._folder.scratch, n_threads)
        pieces = list(self._workers.each(work, self._source.pieces, self._counter("score")))
        n_scored = sum(piece.n_scored for piece in pieces)
        self._cutoff = self._model.cutoff(np.concatenate([piece.tail for piece in pieces]), n_scored)
        return {"scored": n_scored, "cutoff": self._cutoff}

    def write(self) -> Notes:
        folder, files, schemas = self._folder, set(), {}
        documents.write_model(self._model, folder.draft)
        group_by = tuple(self._model.describe().get("group_by", ()))
        work = Writing(self._model, self._cutoff, group_by, self._layout, folder.scratch, folder.draft)

        def evidence() -> Iterator[report.Evidence]:
            for written in self._workers.each(work, self._source.pieces, self._counter("write")):
                files.update(written.files)
                schemas.update(written.schemas)
                yield written.evidence

        self._evidence = report.merge(evidence())
        if unseen := files - folder.draft.files().keys():
            raise StorageError(
                f"{min(unseen)} was written for {self._folder.out}, but cannot be seen from here."
            )
        for output in schemas.keys() - {name.split("/")[0] for name in files}:
            with PartWriter(
                folder.draft, self._layout.int96
            ) as writer:  # readers fail on a folder with no file in it
                writer.write(schemas[output].empty_table(), output, 0)
        return {"rows": self._evidence.rows, "outliers": self._evidence.outliers, "files": len(files)}

    def validate(self) -> Notes:
        evidence, checks, draft = self._evidence, self._request.checks, self._folder.draft
        counts = validation.Counts(evidence.rows, evidence.scored, evidence.outliers)
        result = validation.validate(checks, counts, _read_back(draft / "flags"))
        documents.write_json(draft / "validation.json", {"format": manifest.FORMAT, **result.document})
        verdict = "passed" if result.success else "warned" if checks.on_failure == "warn" else "failed"
        if verdict == "failed":
            (draft / "clean").remove()
        self._summary |= {"verdict": verdict, "validation": result.summary()}
        return result.summary()

    def report(self) -> Notes:
        page = report.render(
            self._evidence,
            self._model,
            source=str(self._source.pattern),
            cutoff=self._cutoff,
            validation=self._summary["validation"],
            model_source=self._model_source,
        ).encode()
        (self._folder.draft / "report.html").write(page)
        return {"bytes": len(page)}

    def publish(self) -> Notes:
        if self._reading:  # or else this is a second try, and the draft is partly moved
            self._source.refuse_if_changed()
            outputs = sorted({*self._folder.draft.entries(), SUMMARY})
            documents.write_json(self._folder.draft / SUMMARY, self._summarise() | {"outputs": outputs})
            self._summary["outputs"], self._reading = outputs, False
        self._folder.publish()
        return {"out": str(self._folder.out), "outputs": self._summary["outputs"]}

    def result(self) -> Result:
        return Result(documents.strict(self._summarise()), self._evidence, self._model)

    @cached_property
    def _folder(self) -> OutputFolder:
        folder = OutputFolder(Location.parse(self._request.out))
        self.callback(folder.release)
        return folder

    @property
    def _model(self) -> Model:
        return self._state.fit.model if self._state and self._state.fit else self._saved

    @property
    def _model_source(self) -> str:
        return str(Location.parse(self._request.model)) if self._request.model else ""

    def _summarise(self) -> Notes:
        request, source, evidence = self._request, self._source, self._evidence
        settings = asdict(self._draw.settings) if request.settings else {"model": self._model_source}
        return {
            "format": manifest.FORMAT,
            "version": version("prefect-outliers"),
            "command": "detect" if request.settings else "score",
            "verdict": self._summary["verdict"],
            "source": str(source.pattern),
            "out": str(self._folder.out),
            "rows": evidence.rows,
            "scored": evidence.scored,
            "unscored": evidence.rows - evidence.scored,
            "outliers": evidence.outliers,
            "outlier_rate": evidence.outliers / max(evidence.scored, 1),
            "cutoff": self._cutoff,
            "settings": settings | {"keep": request.keep, "split": request.split, **asdict(request.checks)},
            "input": {
                "fingerprint": source.fingerprint,
                "files": len(source.stamps),
                "bytes": sum(stamp.size for stamp in source.stamps.values()),
                "skipped": source.skipped[:100],
                "renamed": self._layout.renamed,
            },
            "model": self._model.describe(),
            "stages": self._state.notes if self._state else {},
            **self._summary,
            **evidence.digest(self._cutoff),
        }

    def _once(self, name: str, work: Callable[[], FitState]) -> Notes:
        """Do a step, unless an interrupted run with the same input and settings already did."""
        if name in self._finished:
            self._summary["resumed"].append(name)
            return {"resumed": True}
        before = self._state.notes if self._state else {}
        self._state = work()
        self._finished.append(name)
        self._cache.save(self._finished, self._state)
        return {key: note for key, note in self._state.notes.items() if before.get(key) != note}

    def _forget_unless_interrupted(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or issubclass(kind, InputError):
            self._cache.forget()

    def _watched(self, work: Callable[[], Notes]) -> Notes:
        """A file that is replaced while it is read looks damaged, or lost: say what really happened."""
        try:
            return work()
        except Exception:
            if self._reading:
                with suppress(OSError):
                    self._source.refuse_if_changed()
            raise

    def _counter(self, step: str) -> Callable[[int], None]:
        total = self._source.n_rows
        return lambda rows: self._progress(step, rows, total)


def _connect(address: str) -> Workers:
    if not find_spec("distributed"):
        raise InputError("Running on Dask needs the dask extra. In the checkout: pip install '.[dask]'")
    from outlier_core.run.cluster import Cluster

    return Cluster(address)


def _read_back(flags: Location) -> Iterator[pa.Table]:
    source = open_source(Pattern(flags, ()))
    for piece in source.pieces:
        for batch in piece.batches(source.schema.names):
            yield batch.table
