"""The whole report: one page that needs no network."""

from html import escape
from pathlib import Path
from typing import Any


def render(folder: Path, summary: dict[str, Any]) -> str:
    """The text of report.html for a run folder."""
    verdict, reason = escape(summary["verdict"]), escape(summary["reason"])
    return f"<!doctype html><meta charset=utf-8><h1>{verdict}</h1><p>{reason}</p>"
