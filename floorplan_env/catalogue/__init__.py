"""Public benchmark designs by name, such as `gsrc:n100`, and their files on this machine."""
