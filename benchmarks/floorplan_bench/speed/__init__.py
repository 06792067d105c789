"""The speed benchmark: ratios between workloads that take turns in one run."""
