from importlib.util import find_spec

import video_fixtures

from utt_ros.cli.main import main
from utt_ros.evaluation.profiler import StageProfiler


def test_bench_table_has_row_per_stage_and_column_per_mode(clip, capsys):
    assert main(["bench", str(clip), "--size", "640x480", "--frames", "6", "--backend", "openvino"]) == 0
    output = capsys.readouterr().out
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines() if "|" in line]
    table = {name: list(map(bool, cells)) for name, *cells in rows}
    assert rows[0] == ["`openvino`, 640x480", "Everyone", "A person", "An object"]
    for stage in ("decode", "prepare", "track transformer", "association", "whole", "frames a second"):
        assert table[stage] == [True] * 3
    assert table["search"] == [False, True, True]
    assert ("message" in table) == bool(find_spec("rclpy"))
    assert "Peak memory" in output


def test_bench_rejects_video_without_people(tmp_path, capsys):
    video = video_fixtures.write_video(tmp_path / "empty.avi", 12)
    assert main(["bench", str(video), "--size", "64x48", "--backend", "openvino", "--detector", "none"]) == 1
    assert "cannot time following a person" in capsys.readouterr().err


def test_profiler_excludes_nested_stages(monkeypatch):
    profiler, ticks = StageProfiler(), iter([0, 1, 3, 4, 7, 10])
    monkeypatch.setattr("utt_ros.evaluation.profiler.perf_counter", lambda: next(ticks))
    inner = profiler.wrap_function("inner", list)
    profiler.wrap_function("outer", lambda: inner() + inner())()
    profiler.end_frame()
    assert profiler.seconds == {"inner": [5], "outer": [5], "whole": [10]}
