"""One client's plans, and its one run at a time."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from floorplan_env.errors import InputError, check_choice
from planner_wrapper.execution.result import RUNNING, PlanResult
from planner_wrapper.planner import Planner
from planner_wrapper.plans.plan import TypedPlan
from planner_wrapper.workspace import Workspace


class ClientSession:
    """Keeps a client's plans and its run.

    A client has only the plans' names, so it can run no plan of its own making.
    """

    def __init__(self, workspace: Workspace | None) -> None:
        self.planner = Planner()
        self._workspace = workspace
        self._lock = Lock()
        self._plans: dict[str, TypedPlan] = {}
        self._run: Future[PlanResult] | None = None
        self._so_far: PlanResult | None = None

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise InputError(
                "this server has no workspace; ask its owner to make one with floorplan workspace "
                "create, and to start floorplan mcp WORKSPACE"
            )
        return self._workspace

    def keep(self, plan: TypedPlan) -> str:
        """Keep a plan, and return the name that the client knows it by."""
        with self._lock:
            name = f"plan-{len(self._plans) + 1}"
            self._plans[name] = plan
        return name

    def start(
        self, name: str | None, progress: Callable[[PlanResult], None], **settings: Any
    ) -> Future[PlanResult]:
        """Execute a plan in a thread that ends with the server, leaving a trace to resume."""
        workspace = self.workspace
        run = Future[PlanResult]()
        with self._lock:
            if not self._plans:
                raise InputError("there is no plan yet; make one first")
            name = list(self._plans)[-1] if name is None else name
            check_choice("plan_id", name, self._plans)
            if self._run and not self._run.done():
                raise InputError("a run is going on; ask for its status until it has ended")
            plan = self._plans[name]
            self._run = run
            self._so_far = None

        def report_progress(result: PlanResult) -> None:
            self._so_far = result
            progress(result)

        def work() -> None:
            try:
                run.set_result(
                    self.planner.execute(plan, workspace, progress=report_progress, **settings)
                )
            except Exception as error:
                run.set_exception(error)

        run.set_running_or_notify_cancel()  # so that a client that stops waiting cancels nothing
        Thread(target=work, name=name, daemon=True).start()
        return run

    def status(self) -> dict[str, Any]:
        """Summarise this server's run, or else the workspace's last. A run's error is raised."""
        if self._run is None:
            found = self.planner.status(self.workspace)
        elif self._run.done():
            found = self._run.result().summary()
        else:
            found = self._so_far.summary() if self._so_far else {"status": RUNNING}
        trace = found.pop("trace_path", None)
        return found | {"run": trace and Path(trace).stem}
