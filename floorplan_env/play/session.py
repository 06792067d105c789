"""The window's state and the player's commands, with no input handling and no drawing."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from floorplan_env.errors import FloorplanError
from floorplan_env.game.game import Adviser, Game, Move, Played
from floorplan_env.game.rivals import best_known, score_of
from floorplan_env.limits import MAX_SEED
from floorplan_env.loading import is_named
from floorplan_env.model.geometry import Floats
from floorplan_env.model.tiers import TIERS, Tier, natural
from floorplan_env.play.game_files import Opened, Request, SavedGames
from floorplan_env.play.jobs import Job, stop_if_cancelled

LONG_GAME = 5  # with so many moves of the player's own, leaving asks first
BEST_KNOWN = "best known"

MOVING_SECONDS = 0.04  # the most that one frame spends on moves


class Pace(NamedTuple):
    """How fast moves are shown: the most seconds for a whole game, and between two moves."""

    game_seconds: float
    move_seconds: float


FINISH_PACE = Pace(game_seconds=2.0, move_seconds=0.08)
REPLAY_PACE = Pace(game_seconds=15.0, move_seconds=0.6)


class Message(NamedTuple):
    text: str
    is_error: bool = False


class _Task(NamedTuple):
    """A job that the player waits for. `take` gets its results, one by one if they are `paced`."""

    job: Job
    take: Callable[[Any], None]
    paced: bool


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
        self.agent = next(iter(advisers))
        self.revision = 0  # counts the changes of position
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
        self.ghost: Move | None = None  # where the current macro would go
        self.hinted: Move | None = None
        self._changed()
        if opened.path:
            self.message = Message(f"Opened {opened.path}. P replays it.")

    def _changed(self) -> None:
        """After any change of position, move the ghost to the nearest free place."""
        game = self.game
        near = self.ghost or Move(0, 0)
        self.revision += 1
        self.ghost = self.hinted = None
        if not game.done:
            moves = [game.clamped(near._replace(turn=turn)) for turn in game.allowed_turns()]
            free = (game.nearest_free(move) for move in moves)
            self.ghost = next(filter(None, free), moves[0])

    # Aiming

    def point(self, point: Floats, reach: float = 0.0) -> None:
        """Centre the ghost on a point. It snaps by up to `reach` to the hint or a free place."""
        if not self.ghost:
            return
        game = self.game
        turn = self.ghost.turn
        ghost = game.move_near(point - game.size(turn) / 2, turn)
        free = game.nearest_free(ghost) if reach and not game.allows(ghost) else None
        for target in (free, self.hinted):
            if target and target.turn == turn and _distance(game, ghost, target) <= reach:
                ghost = target
        self.ghost = ghost

    def nudge(self, across: int, up: int) -> None:
        if self.ghost:
            x, y, turn = self.ghost
            self.ghost = self.game.clamped(Move(x + across, y + up, turn))

    def rotate(self, by: int = 1) -> None:
        if not self.ghost:
            return
        turns = self.game.allowed_turns()
        if len(turns) == 1:
            self.message = Message("This macro has only one orientation.")
        index = turns.index(self.ghost.turn) if self.ghost.turn in turns else 0
        self.ghost = self.game.clamped(self.ghost._replace(turn=turns[(index + by) % len(turns)]))

    def find_room(self) -> None:
        if self.ghost:
            free = self.game.nearest_free(self.ghost)
            self.message = (
                None if free else Message("It fits nowhere in this orientation.", is_error=True)
            )
            self.ghost = free or self.ghost

    # Playing

    def place(self) -> None:
        """Place the macro at the ghost. During autoplay, only stop that."""
        is_autoplaying = self.is_autoplaying
        self.stop()
        if is_autoplaying or not self.ghost:
            return
        before = self.game.parts.violations
        self.game.step(self.ghost)
        self._changed()
        if self.game.parts.violations > before:
            self.message = Message("That is a violation. U takes it back.", is_error=True)

    def undo(self) -> None:
        self.stop()
        if self.game.undo():
            self._changed()
            self.ghost = self.game.undone[-1].move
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

    def next_agent(self) -> None:
        names = list(self._advisers)
        self.stop()
        self.agent = names[(names.index(self.agent) + 1) % len(names)]

    def hint(self) -> None:
        self._ask(self._take_hint, 1)

    def finish(self) -> None:
        self._ask(self._take_move, None)

    def _ask(self, take: Callable[[Move], None], most: int | None) -> None:
        self.stop()
        if self.game.done:
            self.message = Message("Every macro is placed. U takes one back.")
            return
        work = partial(_advice, self._advisers[self.agent], self.game, self.game.played[:], most)
        self._task = _Task(self._start(f"Asking {self.agent}", work), take, most is None)

    def _take_hint(self, move: Move) -> None:
        self.game.hints += 1
        self.ghost = self.hinted = self.game.clamped(move)
        self.message = Message(f"{self.agent} would put it in the purple frame.")

    def _take_move(self, move: Move) -> None:
        self.game.step(move, self.agent)

    def _rival_scores(self, game: Game) -> Iterator[tuple[str, float | None]]:
        if (best := best_known(game.design)) is not None:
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
        self._due += seconds / min(pace.move_seconds, pace.game_seconds / len(self.game.queue))
        due, self._due = divmod(self._due, 1)
        return int(due)


def _distance(game: Game, one: Move, other: Move) -> float:
    start = game.position(one)
    end = game.position(other)
    return math.hypot(end.x - start.x, end.y - start.y)


def _within_frame_budget(count: int) -> Iterator[int]:
    """Count up to `count`, but stop after `MOVING_SECONDS`, so that the window stays responsive."""
    end = time.monotonic() + MOVING_SECONDS
    return takewhile(lambda index: not index or time.monotonic() < end, range(count))


def _one_at_a_time(lock: threading.Lock, adviser: Adviser, game: Game) -> Iterator[Move]:
    """An agent may have state, so a new question waits until an abandoned one has ended."""
    with lock:
        stop_if_cancelled()
        for move in adviser(game):
            yield move
            stop_if_cancelled()


def _advice(adviser: Adviser, game: Game, played: list[Played], most: int | None) -> Iterator[Move]:
    """Each move is tried on a copy, so that a bad one fails here and not in the window."""
    own = game.restarted()
    own.undone = played[::-1]
    own.seek(len(played))
    for move in islice(adviser(own.copy()), most):
        own.step(move)
        yield move
