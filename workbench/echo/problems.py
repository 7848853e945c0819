"""Why an echo frame can be no measurement."""

from workbench.core.step import Problem


class EchoProblem(Problem):
    NOT_LONG_AXIS = "no parasternal long axis is in view"
    DOPPLER = "colour Doppler covers the ventricle"
    UNDER_TEXT = "text covered a border of the ventricle"
    LOST = "the track is lost"
    UNCLEAR = "the walls are hidden or ambiguous"
    DISPUTED = "two readers put the calipers on different walls"
    UNSEEN = "too few lines so far to place the calipers"
    OFF_TARGET = "no recent line crosses the ventricle"
