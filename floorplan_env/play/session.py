"""The window's state and the player's commands, with no input handling and no drawing."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from floorplan_env.drawing.status import counted
from floorplan_env.errors import FloorplanError
from floorplan_env.game.exact import MOST_NEIGHBOURS, Drops, MoveResult, RefineGame
from floorplan_env.game.game import Adviser, BaseGame
from floorplan_env.game.rivals import best_known, score_of
from floorplan_env.limits import MAX_SEED
from floorplan_env.loading import is_named
from floorplan_env.model.geometry import Floats
from floorplan_env.model.tiers import TIERS, Tier, natural
from floorplan_env.play.aiming import ExactAim, GridAim, Message, RefineAim, aim_for
from floorplan_env.play.game_files import Opened, Request, SavedGames
from floorplan_env.play.jobs import Job, stop_if_cancelled

LONG_GAME = 5  # with so many moves of the player's own, leaving asks first
BEST_KNOWN = "best known"
RULE = "the rule"
OUT_OF_STEPS = "No step is left. E writes the best placement, and U takes a step back."

MOVING_SECONDS = 0.04  # the most that one frame spends on moves


class Pace(NamedTuple):
    """How fast moves are shown: the most seconds for a whole game, and between two moves."""

    game_seconds: float
    move_seconds: float


FINISH_PACE = Pace(game_seconds=2.0, move_seconds=0.08)
REPLAY_PACE = Pace(game_seconds=15.0, move_seconds=0.6)


class _Task(NamedTuple):
    """A job that the player waits for. `take` gets its results, one by one if they are `paced`."""

    job: Job
    take: Callable[[Any], None]
    paced: bool
    gives_up: bool = False  # whether it may end with no result, or before the game does


class Session:
    """`advisers` are agents by name, and the first is the chosen one.

    `greedy` and `anneal` among them also set the scores to beat. `update` takes in what threads
    have worked out, so the game is only ever changed by the caller's thread.
    """

    def __init__(
        self, request: Request, advisers: Mapping[str, Adviser], folder: Path = Path()
    ) -> None:
        self._request = request
        self._folder = folder
        self._advisers = {
            name: partial(_one_at_a_time, threading.Lock(), a) for name, a in advisers.items()
        }
        self._agent = next(iter(advisers))
        self.revision = 0  # counts the changes of position, of the current macro and of selection
        self.written: list[Path] = []
        self.closed = False
        self.replaying = False
        self.pending_exit: Callable[[], None] | None = None  # waits for the answer to "save first?"
        self.message: Message | None = None
        self._task: _Task | None = None
        self._rivals_job: Job | None = None
        self._jobs: list[Job] = []
        self._due = 0.0  # moves that are due to be shown
        self._begin(request.open(request.source))

    def _begin(self, opened: Opened) -> None:
        self.game = opened.game
        self._saves = SavedGames(opened, self._folder)
        self.rivals: dict[str, float | None] = {}
        if self._rivals_job:
            self._rivals_job.cancelled = True
            self._rivals_job = None
        self.aim = aim_for(self.game)
        self._changed()
        if opened.path:
            self.message = Message(f"Opened {opened.path}. P replays it.")

    def _changed(self) -> None:
        """After any change of position."""
        self.revision += 1
        self.aim.follow()

    # Aiming

    @property
    def ghost(self) -> Any:
        """The move that `place` would play, if any."""
        return self.aim.ghost

    def rotate(self, by: int = 1) -> None:
        self.message = self.aim.rotate(by) or self.message

    def find_room(self) -> None:
        if isinstance(self.aim, GridAim):
            self.message = self.aim.find_room()

    def flip(self) -> None:
        if isinstance(self.aim, ExactAim):
            self.message = self.aim.flip()

    def reshape(self, by: int) -> None:
        if isinstance(self.aim, ExactAim):
            self.message = self.aim.reshape(by)

    def pick(self, name: str) -> None:
        if isinstance(self.aim, ExactAim):
            self._interrupt()
            self.aim.pick(name)

    def pick_next(self, by: int) -> None:
        if isinstance(self.aim, ExactAim):
            self._interrupt()
            self.aim.pick_next(by)

    def _interrupt(self) -> None:
        """Before the current macro or the selection changes."""
        self.stop()
        self.revision += 1

    # Refining

    def seize(self, name: str, point: Floats) -> None:
        if isinstance(self.aim, RefineAim):
            self._interrupt()
            self.aim.pick(name, point)

    def let_go(self) -> None:
        """Stop any agent, and in a refinement, put back what is held and select nothing."""
        self.stop()
        if isinstance(self.aim, RefineAim):
            self._changed()

    def select(self, name: str | None) -> None:
        if isinstance(self.aim, RefineAim) and name:
            self._interrupt()
            self.aim.toggle(name)

    def more_neighbours(self) -> None:
        if isinstance(self.aim, RefineAim):
            self.aim.neighbours = (self.aim.neighbours + 1) % (MOST_NEIGHBOURS + 1)

    def apply_rule(self, names: Sequence[str]) -> None:
        """Have the rule redo a group, or a lone macro with its neighbours."""
        aim = self.aim
        self.stop()
        if not isinstance(aim, RefineAim):
            return
        game = aim.game
        names = [name for name in names if name in game.macros]
        if game.done:
            self.message = Message(OUT_OF_STEPS)
        elif not names:
            self.message = Message("Click some movable macros first, or point at one.")
        elif len(names) > game.max_group:
            self.message = Message(f"A group has at most {game.max_group:,} macros.", is_error=True)
        elif len(names) == 1:
            self._play(game.redone_with_neighbours(names[0], aim.neighbours))
        else:
            self._play(game.redone(names))

    def write_best(self) -> None:
        if not isinstance(self.game, RefineGame):
            return
        try:
            path = self._saves.write_placement(self.game.best)
        except FloorplanError as error:
            self.message = Message(str(error), is_error=True)
            return
        self.written.append(path)
        self.message = Message(f"The best placement is in {path}")

    # Playing

    def place(self) -> None:
        """Play the ghost. During autoplay, only stop that."""
        is_autoplaying = self.is_autoplaying
        self.stop()
        if self.ghost and not is_autoplaying:
            self._play(self.ghost)

    def _play(self, move: Any) -> None:
        game = self.game
        before = game.parts.violations
        game.step(move)
        self._changed()
        if game.parts.violations > before:
            self.message = Message("That is a violation. U takes it back.", is_error=True)
        elif isinstance(game, RefineGame):
            self.message = _outcome_in_words(game.outcomes[-1])

    def undo(self) -> None:
        self.stop()
        if self.game.undo():
            self._changed()
            self.aim.take_back(self.game.undone[-1].move)
        else:
            self.message = Message("There is nothing to undo.")

    def redo(self) -> None:
        self.stop()
        if self.game.redo():
            self._changed()
        else:
            self.message = Message("There is nothing to redo.")

    def rewind(self) -> None:
        self._seek(0)

    def fast_forward(self) -> None:
        self._seek(len(self.game.all_moves))

    def _seek(self, count: int) -> None:
        self.stop()
        self.game.seek(count)
        self._changed()

    def replay(self) -> None:
        """Start, pause or resume the replay."""
        playing = self.replaying
        self.stop()
        if not self.game.all_moves:
            self.message = Message("There is nothing to replay. O opens a saved game.")
        elif not playing:
            if not self.game.undone:
                self.rewind()
            self.replaying = True
            self._due = 0.0

    # Agents

    @property
    def agent(self) -> str:
        """The chosen one. A refinement has only the rule."""
        return RULE if isinstance(self.game, RefineGame) else self._agent

    def next_agent(self) -> None:
        names = list(self._advisers)
        self.stop()
        self._agent = names[(names.index(self._agent) + 1) % len(names)]

    def hint(self) -> None:
        self._ask(self._take_hint, 1)

    def finish(self) -> None:
        self._ask(self._take_move, None)

    def _ask(self, take: Callable[[Any], None], most: int | None) -> None:
        self.stop()
        refines = isinstance(self.game, RefineGame)
        if self.game.done:
            placed = "Every macro is placed. U takes one back."
            self.message = Message(OUT_OF_STEPS if refines else placed)
            return
        adviser = _improvements if refines else self._advisers[self.agent]
        work = partial(_advice, adviser, self.game.copier(), most)
        job = self._start(f"Asking {self.agent}", work)
        self._task = _Task(job, take, paced=most is None, gives_up=refines)

    def _take_hint(self, move: Any) -> None:
        self.game.hints += 1
        self.aim.suggest(move)
        self.revision += 1
        self.message = Message(f"{self.agent} would put it in the purple frame.")
        if isinstance(self.game, RefineGame):
            self.message = Message("The rule would fill the purple frames. Enter plays that.")

    def _take_move(self, move: Any) -> None:
        self.game.step(move, self.agent)

    def _rival_scores(self, game: BaseGame[Any]) -> Iterator[tuple[str, float | None]]:
        if isinstance(game, RefineGame):
            return
        best = best_known(game.design) if game.objective == "score" else None
        if best is not None:
            yield BEST_KNOWN, best
        for name in ("greedy", "anneal") if best is None else ("greedy",):
            if name in self._advisers:
                yield name, None
                yield name, score_of(self._advisers[name], game)

    # Other games, and saving

    def open(self, source: str) -> None:
        """Load another game in the background. The current one stays until that succeeds."""
        self.stop()
        job = self._start(f"Opening {source}", lambda: [self._request.open(source)])
        self._task = _Task(job, lambda opened: self._exit_game(partial(self._begin, opened)), False)

    def shift_seed(self, by: int) -> None:
        """Open a neighbouring seed. A reference task comes before seed 0, unless it is that."""
        name = self.game.design.name
        family, *numbers = name.split(":")
        if not is_named(name):
            self.message = Message(f"{name} has no seeds. 1 to {min(len(TIERS), 9)} choose a tier.")
            return
        first = -1 if isinstance(TIERS.get(family), Tier) else 0
        seed = (natural(numbers[0]) if numbers else first) + by
        if not first <= seed <= MAX_SEED:
            self.message = Message("There is no further seed this way.")
        else:
            self.open(":".join([family, str(seed), *numbers[1:]]) if seed >= 0 else family)

    def quit(self) -> None:
        self.stop()
        self._exit_game(lambda: setattr(self, "closed", True))

    @property
    def has_unsaved_moves(self) -> bool:
        moves = self.game.all_moves
        own_moves = sum(one.agent is None for one in moves)
        return own_moves >= LONG_GAME and not self._saves.holds(moves)

    def _exit_game(self, then: Callable[[], None]) -> None:
        if self.has_unsaved_moves:
            self.pending_exit = then
        else:
            then()

    def answer(self, save: bool) -> None:
        """Answer the save dialog, and then leave the game unless saving it fails."""
        self.message = None
        if save:
            self.fast_forward()
        if self.pending_exit and (not save or self.save()):
            then = self.pending_exit
            self.pending_exit = None
            then()

    def save(self) -> bool:
        if self.replaying:
            self.fast_forward()
        if not self.game.played:
            self.message = Message("There is no move to save yet.")
            return False
        try:
            path = self._saves.save()
        except FloorplanError as error:
            self.message = Message(str(error), is_error=True)
            return False
        if path not in self.written:
            self.written.append(path)
        why = "" if path.parent == self._folder else f", since {self._folder} cannot be written to"
        self.message = Message(f"Saved as {path}{why}")
        return True

    def close(self) -> None:
        """Stop all work, and save a long game unless the player has discarded it."""
        self.stop()
        for job in self._jobs:
            job.cancelled = True
        if not self.closed and self.has_unsaved_moves:
            self.fast_forward()
            self.written.append(self._saves.save())
        self.closed = True

    # Time

    @property
    def activity(self) -> str | None:
        """What the player is waiting for."""
        return self._task.job.name if self._task else "Replaying" if self.replaying else None

    @property
    def is_autoplaying(self) -> bool:
        """Whether moves arrive by themselves."""
        return self.replaying or bool(self._task and self._task.paced)

    @property
    def busy(self) -> bool:
        """Whether `update` has anything to wait for."""
        return bool(self.activity) or (
            self.game.done and not (self._rivals_job and self._rivals_job.is_drained)
        )

    def _start(self, title: str, work: Callable[[], Any]) -> Job:
        self._jobs = [*(job for job in self._jobs if job.is_alive()), Job(title, work)]
        self._due = 0.0
        return self._jobs[-1]

    def stop(self) -> None:
        if self._task:
            self._task.job.cancelled = True
        self._task = None
        self.message = None
        self.replaying = False

    def update(self, seconds: float) -> None:
        """Advance by `seconds`: show the moves that are due, and take in the jobs' results."""
        if self.replaying and (due := self._moves_due(seconds, REPLAY_PACE)):
            for _ in _within_frame_budget(due):
                self.game.redo()
            self.replaying = bool(self.game.undone)
            self._changed()
        if task := self._task:
            due = self._moves_due(seconds, FINISH_PACE) if task.paced else 1
            due = min(due, len(task.job.results))
            for _ in _within_frame_budget(due):
                task.take(task.job.results.popleft())
            if due and task.paced:
                self._changed()
            if task.job.is_drained or (due and not task.paced):
                self._task = None
                if task.job.failure:
                    self.message = Message(
                        f"{task.job.name} failed: {task.job.failure}", is_error=True
                    )
                elif task.gives_up and (task.paced or not due) and not self.game.done:
                    self.message = Message("The rule finds no further gain.")
        self._update_rivals()

    def _update_rivals(self) -> None:
        if self.game.done and not self._rivals_job:
            self._rivals_job = self._start("Rivals", partial(self._rival_scores, self.game))
        if self._rivals_job:
            ended = not self._rivals_job.is_alive()
            while self._rivals_job.results:
                name, score = self._rivals_job.results.popleft()
                self.rivals[name] = score
            if ended:  # one that failed has no score to show
                self.rivals = {name: s for name, s in self.rivals.items() if s is not None}

    def _moves_due(self, seconds: float, pace: Pace) -> int:
        self._due += seconds / min(pace.move_seconds, pace.game_seconds / self.game.length)
        due, self._due = divmod(self._due, 1)
        return int(due)


def _outcome_in_words(outcome: MoveResult) -> Message:
    if not outcome.fits:
        return Message("There is no room for that, so the step changed nothing.", is_error=True)
    if not outcome.landed:
        return Message("The rule found no other places, so the step changed nothing.")
    undo = " U takes it back." * (outcome.reward < 0)
    return Message(f"Moved {counted(len(outcome.landed), 'macro')}: {outcome.reward:+.6f}.{undo}")


def _within_frame_budget(count: int) -> Iterator[int]:
    """Count up to `count`, but stop after `MOVING_SECONDS`, so that the window stays responsive."""
    end = time.monotonic() + MOVING_SECONDS
    return takewhile(lambda index: not index or time.monotonic() < end, range(count))


def _one_at_a_time(lock: threading.Lock, adviser: Adviser, game: BaseGame[Any]) -> Iterator[Any]:
    """An agent may have state, so a new question waits until an abandoned one has ended."""
    with lock:
        stop_if_cancelled()
        for move in adviser(game):
            yield move
            stop_if_cancelled()


def _improvements(game: RefineGame) -> Iterator[Drops]:
    return game.improvements(stop_if_cancelled)


def _advice(adviser: Adviser, copy: Callable[[], BaseGame[Any]], most: int | None) -> Iterator[Any]:
    """Each move is tried on a copy, so that a bad one fails here and not in the window."""
    own = copy()
    for move in islice(adviser(own.copy()), most):
        own.step(move)
        yield move
