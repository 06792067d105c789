"""The shares of the bins that the proxy cost averages."""

from floorplan_env.proxy.cost import BUSIEST, FULLEST, highest

__all__ = ["BUSIEST", "FULLEST", "highest"]
