"""An episode as people and language models play it. The window and the server both build on it."""
