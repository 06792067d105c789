"""The whole network: the graph encoder, a head, and the critic."""

from floorplan_agents.learned import encoder
from floorplan_agents.learned.encoder import Plan
from floorplan_agents.learned.heads import HEADS
from floorplan_agents.learned.ops import Ops, Shapes, Tensor, Weights
from floorplan_env.kernels.layout import PROGRESS

CRITIC = 64


class Network:
    """Its form alone. Every call is given the weights."""

    def __init__(self, head: str, width: int | None) -> None:
        self.head = HEADS[head]
        self.width = width or self.head.width
        self.shapes: Shapes = {
            **encoder.shapes(self.width),
            **self.head.shapes(self.width),
            "critic": (self.width + PROGRESS, CRITIC),
            "critic_bias": (CRITIC,),
            "value": (CRITIC,),
        }

    def scores(
        self, ops: Ops, weights: Weights, plan: Plan, inputs: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """A score for each choice, allowed or not, and a summary of the state."""
        own = Plan(*(ops.rows(table, inputs["macro"]) for table in plan))
        return self.head.scores(ops, weights, own, inputs)

    def values(self, ops: Ops, weights: Weights, summary: Tensor, standing: Tensor) -> Tensor:
        hidden = ops.join([summary, standing]) @ weights["critic"] + weights["critic_bias"]
        return ops.leaky(hidden) @ weights["value"]
