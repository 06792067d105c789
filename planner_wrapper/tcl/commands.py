"""The Tcl subcommands. A parameter is an option, and one whose default is `()` takes a list."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import floorplan_env as fe
from floorplan_env.errors import InputError, check_choice, warn
from floorplan_env.files import as_path
from floorplan_env.loading import check_placement_path, files_of
from floorplan_env.outputs import check_placement_output
from planner_wrapper.execution.result import PlanResult
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.keys import limits_of
from planner_wrapper.intent.actors import actor_of
from planner_wrapper.intent.files import content_of, name_of
from planner_wrapper.intent.records import IntentVersion
from planner_wrapper.intent.store import IntentStore
from planner_wrapper.planner import Planner
from planner_wrapper.plans.plan import TypedPlan
from planner_wrapper.report.animation import Animation
from planner_wrapper.report.files import check_report_path, save_report
from planner_wrapper.report.text import ProgressReporter, outcome
from planner_wrapper.workspace import Workspace

STORE = Path("intent.db")  # outside a workspace
_TRUE = ("on", "1", "true", "yes")
_FALSE = ("off", "0", "false", "no")

Words = Sequence[str]


class Stored(NamedTuple):
    """A stored file: its store, its version, and whether `-db` named a workspace for it."""

    path: Path
    version: IntentVersion
    for_workspace: bool


class Commands:
    """The subcommands of `ieda::planner` and `ieda::intent`, and one script's state."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._planner = Planner()
        self._plan: TypedPlan | None = None
        self._workspace: Workspace | None = None  # the last -db, if that was one
        self._stored: list[Stored] = []  # since the last run

    def plan(
        self,
        goal: str,
        constraint: Words = (),
        quality: Words = (),
        tools: Words = (),
        hard: Words = (),
        soft: Words = (),
        snapshot: str | None = None,
    ) -> dict[str, Any]:
        """Make a plan for the goal. `-constraint` and `-quality` are dicts of keys and limits."""
        self._plan = None  # so that a caught error does not leave an older goal to be executed
        self._plan = self._planner.plan(
            Goal(goal, _limits("-constraint", constraint), _limits("-quality", quality)),
            tool_capabilities=None if tools == () else tools,
            design_snapshot=snapshot,
            stop={"hard": _rules(hard), "soft": _rules(soft)},
        )
        return self._plan.to_dict()

    def execute(
        self,
        db: str,
        monitor: str = "off",
        placement: str | None = None,
        out: Words = (),
        report: Words = (),
        policy: str = "auto",
        seed: str = "0",
        trace: str | None = None,
        resume: str = "off",
    ) -> dict[str, Any]:
        """Run the latest plan on `-db`, which is a workspace or a design.

        A design that needs options, such as a DEF with its LEF, must go into a workspace first. A
        run is refused if it would ignore a file of `intent.db`, or one that was just stored for it.
        """
        if (plan := self._plan) is None:
            raise InputError("there is no plan; call ieda::planner plan first")
        if not seed.isdecimal():
            raise InputError(f"-seed is {seed!r:.60}; give a whole number")
        say = self._say if _flag("-monitor", monitor) else lambda _: None
        workspace = self._select_workspace(db)
        design = workspace.design if workspace else fe.load_design(db)
        local = IntentStore(STORE, create=False) if STORE.exists() else None
        self._check_nothing_is_ignored(db, workspace, local)
        if local and not workspace:
            design = fe.load_design(design, intent=local.intent())
        for path in map(as_path, out):
            check_placement_path(path, design)
            check_placement_output(path, files_of(db, design), [placement])
        for name in report:
            check_report_path(name)
        written = {as_path(name).resolve() for name in (*out, *report)}
        if trace and as_path(trace).resolve() in written:
            raise InputError("-out, -report and -trace share a file; give each its own")
        reporter = ProgressReporter(say)
        animation = Animation()
        gifs = [name for name in report if as_path(name).suffix.lower() == ".gif"]

        def progress(so_far: PlanResult) -> None:
            reporter(so_far)
            if gifs:
                animation(so_far)

        result = self._planner.execute(
            plan,
            workspace or design,
            placement=None if placement is None else fe.load_placement(placement, design),
            policy=policy,
            seed=int(seed),
            trace=trace,
            deliver_to=out,
            resume=_flag("-resume", resume),
            progress=progress,
        )
        self._stored.clear()
        progress(result)
        say(outcome(result))
        for name in (*out, *gifs):
            if not result.placement:
                warn(f"{name} is not written, as no placement keeps every hard constraint")
            elif name in gifs:
                animation.save(name)
            else:
                fe.save_placement(result.placement, name)
        for name in report:
            if name not in gifs:
                save_report(plan.goal.target, result, name)
        return result.summary()

    def status(self, db: str | None = None, trace: str | None = None) -> dict[str, Any]:
        """The last run of this script, or with `-db` or `-trace` that of another process."""
        if db is not None and trace is not None:
            raise InputError("-db and -trace each name a run; give one")
        return self._planner.status(trace if db is None else Workspace.open(db))

    def store(
        self,
        name: str,
        file: str,
        db: str | None = None,
        reason: str = "",
        actor: str = "script:tcl",
        proposal_id: str | None = None,
        env: Words = (),
        variables: Words = (),
        prelude: Words = (),
        time_unit: str | None = None,
        lib: Words = (),
    ) -> dict[str, Any]:
        """Store a constraint file. `-env` and `-variables` are dicts.

        If the owner has set bounds, it keeps within them, and an `-actor` that names a user is
        logged as a script.
        """
        name = name_of(name)
        path = as_path(file)
        content = content_of(path)
        store = self._store(db, create=True)
        version = store.store(
            name,
            content,
            {"source": str(path.absolute()), "proposal_id": proposal_id},
            actor=_storing_actor(actor, store),
            reason=reason,
            path=path,
            env=_pairs("-env", env),
            variables=_pairs("-variables", variables),
            prelude=prelude,
            time_unit=time_unit,
            libs=lib,
        )
        for_workspace = db is not None and self._workspace is not None
        self._stored.append(Stored(store.path, version, for_workspace))
        return version.summary() | {"unchecked": store.check_completeness(version.hash).unchecked}

    def propose(
        self,
        constraint: str,
        value: str,
        reason: str,
        db: str | None = None,
        actor: str = "script:tcl",
        proposal_id: str | None = None,
        current_value: str | None = None,
        impact_analysis: str | None = None,
        clock: str | None = None,
        target: str | None = None,
        mode: str | None = None,
    ) -> dict[str, Any]:
        """Ask for a change of the intent."""
        store = self._store(db)
        proposal = store.propose(
            constraint,
            value,
            reason,
            proposal_id,
            current_value=current_value,
            impact_analysis=impact_analysis,
            actor=_actor(actor),
            clock=clock,
            target=target,
            mode=mode,
            placement=self._workspace.placement if self._workspace else None,
        )
        return proposal.summary()

    def proposals(self, status: str | None = None, db: str | None = None) -> dict[str, Any]:
        """The proposals: all, or those that are pending, approved or rejected."""
        return {"proposals": [one.summary() for one in self._store(db).proposals(status)]}

    def check(
        self, name: str | None = None, mode: str = "completeness", db: str | None = None
    ) -> dict[str, Any]:
        """Check the intent's completeness, or with `-mode integrity` verify its log.

        `-name` is a file that must be stored.
        """
        check_choice("-mode", mode, ("completeness", "integrity"))
        store = self._store(db)
        if name is not None:
            store.content(name)  # which refuses a file that was never stored
        return (store.verify() if mode == "integrity" else store.check_completeness()).summary()

    def history(
        self, name: str | None = None, since: str | None = None, db: str | None = None
    ) -> dict[str, Any]:
        """The intent's versions: all, or those of one file."""
        return self._store(db).history(name, since).summary()

    def _check_nothing_is_ignored(
        self, db: str, workspace: Workspace | None, local: IntentStore | None
    ) -> None:
        """Refuse a run that would not go by a file that was stored for it.

        Those are the files of `local`, and those that this script has stored since its last run,
        but for any that it stored in another workspace by name.
        """
        meant = [one for one in self._stored if not (workspace and one.for_workspace)]
        if local:
            meant += [
                Stored(local.path, version, False) for version in _latest_files(local).values()
            ]
        used = workspace.store if workspace else local
        own = _latest_files(used) if used else {}
        for path, version, _ in meant:
            if not _supersedes(own.get(version.name), version):
                raise InputError(
                    f"the {version.name} file was stored in {path}, which a run of {db} does not "
                    f"use; store it with -db {db if workspace else STORE} before you execute"
                )

    def _select_workspace(self, db: str) -> Workspace | None:
        self._workspace = Workspace.open(as_path(db).absolute()) if as_path(db).is_dir() else None
        return self._workspace

    def _store(self, db: str | None, create: bool = False) -> IntentStore:
        workspace = self._workspace if db is None else self._select_workspace(db)
        return workspace.store if workspace else IntentStore(db or STORE, create=create)


def _latest_files(store: IntentStore) -> dict[str, IntentVersion]:
    return {one.name: one for one in store.history().versions if one.action == "store"}


def _supersedes(own: IntentVersion | None, other: IntentVersion) -> bool:
    """Whether `own` stored the same file as `other`, or stored one later."""
    if own is None:
        return False
    same = own._state.files[own.name].digests == other._state.files[other.name].digests
    return same or own.timestamp > other.timestamp


def _actor(text: str) -> str:
    """The actor as `KIND:NAME`. A bare name is a script's."""
    kind, name = actor_of(text, "script")
    return f"{kind}:{name}"


def _storing_actor(text: str, store: IntentStore) -> str:
    """Who stores a file. A script cannot escape the owner's bounds by calling itself a user."""
    who = actor_of(text, "script")
    if who.kind == "user" and any(rule.is_bound for rule in store.policy()):
        warn(f"the owner's bounds hold for all that Tcl stores, so {who} acts as a script")
        return f"script:{who.name}"
    return _actor(text)


def _flag(option: str, word: str) -> bool:
    check_choice(option, word.lower(), _TRUE + _FALSE)
    return word.lower() in _TRUE


def _rules(words: Words) -> list[str]:
    """A list of rules, or one alone, which Tcl takes for a list of three words."""
    return [" ".join(words)] if len(words) == 3 and not words[1].strip("<>=") else list(words)


def _pairs(option: str, words: Words) -> dict[str, str]:
    pairs = dict(zip(words[::2], words[1::2], strict=False))
    if 2 * len(pairs) != len(words):
        raise InputError(f"{option} is {' '.join(words)!r:.80}; give each name once, with a value")
    return pairs


def _limits(option: str, words: Words) -> dict[str, float]:
    return limits_of(option, _pairs(option, words))
