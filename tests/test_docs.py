"""The manual's examples run, its links lead somewhere, and its settings are the schema's."""

import re
from pathlib import Path

import pytest

from docs import make_settings
from rllib_pgsl import run
from rllib_pgsl.settings.config_file import load_settings

ROOT = Path(__file__).parents[1]
each_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
EXAMPLE = re.compile(r"^```(python|yaml)\n(?:# (\S+\.\w+)\n)?(.*?)^```", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [page for page in each_page.args[1] if EXAMPLE.search(page.read_text())]


def test_the_settings_page_is_the_schema():
    assert make_settings.PAGE.read_text() == make_settings.page(), "python -m docs.make_settings"


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_its_examples_run(page, tmp_path, monkeypatch, ray_instance):
    """A block that opens with a file's name is saved as that file, and a named config is run."""
    monkeypatch.chdir(tmp_path)
    for language, name, text in EXAMPLE.findall(page.read_text()):
        path = Path(name or f"example.{language}")
        path.write_text(text)
        if language == "python":
            exec(compile(text, page.name, "exec"), {"__name__": "__main__"})
        elif name:
            assert run(path).verdict in ("beats", "loses", "unclear")
        else:
            assert load_settings(path, {})[1].model_fields_set


@each_page
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
