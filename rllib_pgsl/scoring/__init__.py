"""The verdict on anyone's positions, and on one run against another. Nothing here trains."""
