"""Pictures of placements: PNG, SVG, GIF, arrays, text and a window."""
