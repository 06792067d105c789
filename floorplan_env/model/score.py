"""The score formula. The grader calls it as Python, and the kernels compile it."""

# Lengths that differ by less than this share of the die's longer side are equal.
TOLERANCE = 1e-9

# Of the score's three terms.
OVERLAP_WEIGHT = 0.5
HPWL_WEIGHT = 0.25
AREA_WEIGHT = 0.25
# Within the area term: the share of macros placed, how full their box is, and how small.
PLACED_WEIGHT = 0.2
PACKING_WEIGHT = 0.48
COMPACTNESS_WEIGHT = 0.32


def hpwl_scale(die_width: float, die_height: float, total_weight: float) -> float:
    return 0.4 * (die_width + die_height) * total_weight


def area_term(share_placed: float, placed_area: float, area: float, die_area: float) -> float:
    """R_area, where `area` is the rectangle from the origin around the movable macros."""
    packing = min(1.0, placed_area / area) if area > 0 else 0.0
    compactness = max(0.0, 1.0 - area / die_area)
    return (
        PLACED_WEIGHT * share_placed + PACKING_WEIGHT * packing + COMPACTNESS_WEIGHT * compactness
    )


def score_terms(violations: int, scaled_hpwl: float) -> tuple[float, float, float]:
    """R_overlap, R_hpwl and the viability V."""
    viability = 1.0 if violations == 0 else 0.1
    return max(0.0, 1.0 - violations / 2), max(0.0, 1.0 - scaled_hpwl), viability


def total_score(violations: int, scaled_hpwl: float, r_area: float) -> float:
    """The weighted sum of the three terms, of which a violation leaves little of the last two."""
    r_overlap, r_hpwl, viability = score_terms(violations, scaled_hpwl)
    return OVERLAP_WEIGHT * r_overlap + viability * (HPWL_WEIGHT * r_hpwl + AREA_WEIGHT * r_area)
