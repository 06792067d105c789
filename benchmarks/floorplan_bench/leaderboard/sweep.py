"""One training under several seeds. Each run's files come back, so no folder need be shared."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from floorplan_bench.leaderboard.workers import completed_batches, start_module
from floorplan_env import Intent
from floorplan_env.errors import FloorplanError, InputError, errors_prefixed
from floorplan_env.files import exists, read_text
from floorplan_env.formats.document import dump, parse
from floorplan_env.outputs import check_outside_workspace
from floorplan_env.processes import ProcessEnded, connect_to_parent

FORMAT = "floorplan-sweep-run"
VERSION = 1
SUMMARY = "summary.json"

Summary = dict[str, Any]


class _Trained(NamedTuple):
    seed: int
    summary: Summary
    files: dict[str, bytes]


@dataclass(frozen=True)
class Sweep:
    task: str
    settings: dict[str, Any]  # all but the seed
    intent: Intent | None
    out: Path

    @classmethod
    def of(
        cls, task: str, out: Path, config: Path | None, flags: dict[str, Any], intent: Intent | None
    ) -> "Sweep":
        from floorplan_agents.training.options import gather

        options = gather(config, flags)
        options.task(task, intent)
        check_outside_workspace(out)
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{out}: {error.strerror}; choose another folder") from None
        return cls(task, options.model_dump(exclude_unset=True, exclude={"seed"}), intent, out)

    @property
    def _asked(self) -> dict[str, Any]:
        intent = self.intent and self.intent.hash
        return {"task": self.task, "settings": self.settings, "intent": intent}

    def folder(self, seed: int) -> Path:
        return self.out / f"seed-{seed}"

    def finished(self, seeds: int) -> dict[int, Summary]:
        """The summaries of the runs that the folder already holds, by seed."""
        summaries = {}
        for seed in range(seeds):
            if not self.folder(seed).exists():
                continue
            if not exists(path := self.folder(seed) / SUMMARY):
                raise InputError(f"{path.parent}: is no run of a sweep; choose another --out")
            text = read_text(path)
            with errors_prefixed(path):
                fields = parse(text, FORMAT, VERSION)
                if {key: fields.get(key) for key in self._asked} != self._asked:
                    raise InputError(
                        "has another task, intent or other settings; choose another --out"
                    )
            summaries[seed] = fields["evaluation"]
        return summaries

    def train(self, seeds: Iterable[int], executor: Executor) -> Iterator[tuple[int, Summary]]:
        jobs = [partial(_train, self, seed) for seed in sorted(seeds)]
        for batch in completed_batches(executor, jobs):
            for trained in batch:
                self._save(trained)
                yield trained.seed, trained.summary

    def _save(self, trained: _Trained) -> None:
        """Write a run's folder, which appears whole or not at all."""
        fields = self._asked | {"evaluation": trained.summary}
        files = trained.files | {SUMMARY: dump(FORMAT, VERSION, fields).encode()}
        with tempfile.TemporaryDirectory(dir=self.out, prefix=".") as scratch:
            for name, content in files.items():
                path = Path(scratch, "run", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            Path(scratch, "run").rename(self.folder(trained.seed))


def _train(sweep: Sweep, seed: int) -> _Trained:
    """Train under one seed in a child process, and collect the files that it wrote."""
    with tempfile.TemporaryDirectory() as folder:
        process = start_module(__name__)
        try:
            settings = sweep.settings | {"seed": seed}
            process.send(pickle.dumps((sweep.task, folder, settings, sweep.intent)))
            kind, answer = process.receive()
        except ProcessEnded:
            raise InputError(f"seed {seed}: the training ended early") from None
        finally:
            process.kill()
        if kind == "refused":
            raise InputError(f"seed {seed}: {answer}")
        paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return _Trained(seed, answer, files)


def _main() -> None:
    """The child process of `_train`: it replies with a summary, or with the text of an error."""
    requests, reply = connect_to_parent()
    try:
        reply("trained", _trained_here(*requests.get()))
    except FloorplanError as error:
        reply("refused", str(error))


def _trained_here(
    task: str, folder: str, settings: dict[str, Any], intent: Intent | None
) -> Summary:
    from floorplan_agents import evaluate, training
    from floorplan_agents.learned.checkpoint import load_checkpoint
    from floorplan_agents.training.folder import evaluation_of

    run = training.train(task, folder, intent=intent, **settings)
    summary = evaluate(run, **evaluation_of(run, task, intent)).summary()
    return {**summary, "steps": load_checkpoint(run).run.steps}


if __name__ == "__main__":
    _main()
