import runpy
from pathlib import Path

from utt_ros.ros.interface import INPUTS, OUTPUTS, SERVICES

ROOT = Path(__file__).parents[2]


def test_generated_pages_match_source():
    pages = runpy.run_path(str(ROOT / "scripts/generate_docs.py"))["render_pages"]()
    assert [path.name for path in pages] == ["options.md", "ros.md"]
    for path, expected_text in pages.items():
        assert path.read_text() == expected_text, "run `./run python scripts/generate_docs.py`"


def test_ros_page_lists_every_endpoint():
    text = (ROOT / "docs/ros.md").read_text()
    assert all(f"| `{endpoint.format_name()}` |" in text for endpoint in (*INPUTS, *OUTPUTS, *SERVICES))
