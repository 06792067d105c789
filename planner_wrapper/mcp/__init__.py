"""A workspace served to an agent by the Model Context Protocol."""
