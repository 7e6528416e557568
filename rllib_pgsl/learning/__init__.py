"""The loss, its labels, networks and batched rollouts. Needs torch, and never Ray.

Every tensor leads with an axis of independent agents and ends with steps. A batch's episodes
follow one another along the steps. Actions are on axis 1, as torch's `cross_entropy` has classes.
"""
