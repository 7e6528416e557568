"""Training every agent that a run folder lacks, under Tune."""
