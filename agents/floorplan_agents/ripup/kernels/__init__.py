"""The compiled search: choosing a group, putting it back, and accepting or undoing that."""
