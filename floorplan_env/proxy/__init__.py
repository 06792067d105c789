"""The proxy cost of Circuit Training: wirelength + 0.5 density + 0.5 congestion."""
