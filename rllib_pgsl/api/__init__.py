"""The Python interface. The command is a thin layer over it.

Heavy imports are made where they are needed, so that a mistake in the settings is reported
before any of them, and `predict` never pays for Ray.
"""
