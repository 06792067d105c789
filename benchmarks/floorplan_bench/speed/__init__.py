"""The speed benchmark: ratios between contestants that take turns in one run."""
