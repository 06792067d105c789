"""The environment that a policy states for itself, in `env_options` and `obs_keys`."""

from collections.abc import Iterable, Mapping
from typing import Any

from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.drafting import draft, outward_order
from floorplan_agents.protocols import EnvOptions, Policy, Trained
from floorplan_env import Design, Placement
from floorplan_env.envs.options import CHOICES, GRID_MODES, ORDERS, design_options, without_none
from floorplan_env.envs.registration import DESIGN_V1, env_id
from floorplan_env.errors import InputError, check_choice, suggestion, warn
from floorplan_env.measures import OBJECTIVES, episode_objective

GRID_ENV = "Design-v0"
EXACT_ENV = "Design-v1"
POSITION_MODES = ("exact", "continuous")  # whose actions are positions, not whole numbers
ACTION_MODES = (*CHOICES["action_mode"], *POSITION_MODES)
EXACT_KEYS = ("macro_mask", "wirelength", "draft_features")  # observations that only Design-v1 has
EXACT_OPTIONS = ("max_macros", "keep_room", "draft")
EXACT_LIST = {"env": EXACT_ENV, "action_mode": "candidates"}
DRAFTED_LIST = EXACT_LIST | {"draft": True}
# The environments' other options change the problem, which is not the policy's to choose.
ALLOWED = (
    "env",
    "action_mode",
    "obs_keys",
    "order",
    "grid",
    "orientations",
    "objective",
    "reward_mode",
    *EXACT_OPTIONS,
)


def env_of(options: EnvOptions) -> str:
    """The environment that the options name or need. By default it is `Design-v0`."""
    check_choice("action_mode", options.get("action_mode", ACTION_MODES[0]), ACTION_MODES)
    needs = _exact_needs(options)
    name: str = options.get("env", EXACT_ENV if needs else GRID_ENV)
    check_choice("env", name, (GRID_ENV, EXACT_ENV))
    if needs and name == GRID_ENV:
        raise InputError(f"{GRID_ENV} has no {needs[0]}; leave env out, or give {EXACT_ENV}")
    return name


def _exact_needs(options: EnvOptions) -> list[str]:
    """What the options ask for that only `Design-v1` has."""
    needs = [name for name in EXACT_OPTIONS if options.get(name, False) is not False]
    if options.get("action_mode") in POSITION_MODES:
        needs.append(f"action_mode {options['action_mode']!r}")
    order = options.get("order", "")
    if not isinstance(order, str) or order == "agent":
        needs.append(f"order {order!r:.60}")
    keys = options.get("obs_keys")
    if isinstance(keys, Iterable):
        needs += [f"observation {key!r}" for key in keys if key in EXACT_KEYS]
    return needs


def with_draft(
    design: Design, options: EnvOptions, seed: int = 0, deadline: Deadline = NEVER
) -> EnvOptions:
    """The options with a placement for `draft=True`, and by default the order that suits it."""
    drafted = options.get("draft")
    if drafted is True:
        objective = options.get("objective") or episode_objective(design)
        drafted = draft(design, seed, objective=objective, seconds=deadline.budget)
    if not isinstance(drafted, Placement):
        return options
    defaults = {"action_mode": "candidates", "order": outward_order(drafted)}
    return defaults | options | {"draft": drafted}


def make_arguments(design: Design, options: EnvOptions) -> tuple[str, EnvOptions]:
    """The id and the keywords with which `gym.make` plays a design under these options."""
    keywords = without_none(options | {"env": None, "design": None})
    if env_of(options) == GRID_ENV:
        return env_id(None), design_options(design, **keywords)
    return DESIGN_V1, {"design": design, **keywords}


def overridden(policy: Policy, design: Design, given: EnvOptions) -> EnvOptions:
    """The policy's options, under those that the user gave."""
    own = env_options_of(policy, design)
    if isinstance(policy, Trained) and "draft" in own and _rules_out_a_draft(given):
        own = {name: own[name] for name in own.keys() - DRAFTED_LIST.keys()}
    elif isinstance(policy, Trained) and given.get("draft"):
        own = own | DRAFTED_LIST
    mode = own.get("action_mode", "discrete" if isinstance(policy, Trained) else None)
    if mode is not None and given.get("action_mode", mode) != mode:
        raise InputError(
            f"the policy acts in the mode {mode!r}, so its actions would be misread as "
            f"{given['action_mode']!r}; leave action_mode out"
        )
    options = own | given
    if options.get("draft") and (clashing := sorted(options.keys() & {"grid", "orientations"})):
        raise InputError(
            f"a draft takes any position and orientation, so {clashing[0]} would not hold; "
            "leave out one of them"
        )
    return without_none(options | {"draft": options.get("draft") or None})


def _rules_out_a_draft(given: EnvOptions) -> bool:
    """Whether the user declines one, or else asks for what only the grid's actions have."""
    if "draft" in given:
        return not given["draft"]
    is_grid = given.get("env") == GRID_ENV or given.get("action_mode") in GRID_MODES
    return is_grid or "grid" in given or "orientations" in given


def env_options_of(policy: Policy, design: Design) -> EnvOptions:
    """The options that the policy asks for on this design."""
    if isinstance(policy, Trained):
        return policy.env_options_for(design)
    return declared_options(policy)


def declared_options(policy: Policy) -> EnvOptions:
    """Its `env_options`, checked, with its `obs_keys` among them."""
    declared: Any = getattr(policy, "env_options", None)
    if declared is None:
        declared = {}
    if not isinstance(declared, Mapping):
        raise InputError(
            f"the policy's env_options is {declared!r:.60}; "
            'give a dict such as {"action_mode": "candidates"}'
        )
    for name in declared:
        if name not in ALLOWED:
            raise InputError(
                f"the policy's env_options has {name!r}{suggestion(str(name), list(ALLOWED))}; "
                f"it takes {', '.join(ALLOWED)}"
            )
    attributes = without_none({"obs_keys": getattr(policy, "obs_keys", None)})
    return attributes | without_none(dict(declared))


def check_attributes(policy: Policy) -> None:
    """Point out an option that is set as an attribute of the policy, where it has no effect."""
    declared = declared_options(policy)
    choices = CHOICES | {
        "action_mode": ACTION_MODES,
        "order": (*ORDERS, "agent"),
        "objective": tuple(OBJECTIVES),
    }
    for name, values in choices.items():
        value = getattr(policy, name, None)
        if name in declared or not isinstance(value, str) or value not in values:
            continue
        message = (
            f"the policy's attribute {name} does not set its environment; "
            f'state it as env_options = {{"{name}": "{value}"}}'
        )
        if name == "action_mode" and value != "discrete":  # its actions would be misread
            raise InputError(message)
        warn(message)
