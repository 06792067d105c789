"""The short list of promising actions. It is an entry of its own, compiled only when asked for."""
