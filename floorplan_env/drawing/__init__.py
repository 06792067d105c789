"""Pictures of placements: PNG, SVG, GIF, arrays, text and a window."""

from floorplan_env.drawing.pictures import check_picture_path, save_picture

__all__ = ["check_picture_path", "save_picture"]
