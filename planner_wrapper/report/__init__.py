"""A run as people read it: lines of progress, a picture and a page."""
