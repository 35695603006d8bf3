from zipfile import ZipFile

import pytest
from layouts import write_lines
from video_fixtures import RecordingTracker, write_mot_sequence, write_sot_sequence

from utt_ros.evaluation import evaluate, load_rows, plan, run_task
from utt_ros.evaluation.result_files import save_rows
from utt_ros.evaluation.submission import write_submission


@pytest.fixture
def moving_sequence(tmp_path):
    return write_sot_sequence(tmp_path / "clip", [(number, 0, 10, 10) for number in range(1, 5)])


def test_run_task_feeds_every_nth_frame_from_first_target_frame(tmp_path):
    tracker = RecordingTracker()
    run_task(
        tracker, *plan([write_sot_sequence(tmp_path, [(0, 0, 0, 0)] + [(1, 2, 3, 4)] * 6)], "sot", every=2)
    )
    assert tracker.calls == ["reset", (1, 2, 3, 4), (2, 0.1, None), (4, 0.3, None), (6, 0.5, None)]


def test_evaluate_scores_only_tracked_boxes_of_selected_target(moving_sequence):
    assert evaluate(RecordingTracker(), [moving_sequence], "sot").overall["OP75"] == 75


def test_public_detections_replace_detector_on_every_frame(tmp_path):
    write_lines(tmp_path / "det/det.txt", [(2, -1, 1, 1, 5, 5, 0.9)])
    tracker = RecordingTracker()
    evaluate(tracker, [write_mot_sequence(tmp_path, 2, [(1, 1, 1, 1, 5, 5)])], "mot", public_detections=True)
    assert tracker.calls == ["reset", (1, 0, []), (2, 0.1, [[0, 0, 5, 5]])]


def test_saved_rows_round_trip(tmp_path, moving_sequence):
    (task,) = plan([moving_sequence], "sot")
    rows = run_task(RecordingTracker(), task).rows
    save_rows(tmp_path / "rows", task, rows)
    assert load_rows(tmp_path / "rows", task).boxes.tolist() == rows.boxes.tolist()


def write_and_read_submission(path, server, tasks):
    write_submission(path, server, tasks, [run_task(RecordingTracker(), task) for task in tasks])
    with ZipFile(path) as archive:
        return {name: archive.read(name).decode().split() for name in archive.namelist()}


def test_sot_submission_has_box_for_every_frame(tmp_path, moving_sequence):
    boxes = [f"{x}.000,0.000,10.000,10.000" for x in (1, 2, 2, 4)]
    assert write_and_read_submission(tmp_path / "a.zip", "trackingnet", plan([moving_sequence], "sot")) == {
        "clip.txt": boxes
    }
    files = write_and_read_submission(tmp_path / "b.zip", "got10k", plan([moving_sequence], "sot"))
    assert (files["clip/clip_001.txt"], len(files["clip/clip_time.txt"])) == (boxes, 4)


def test_motchallenge_submission_has_ten_columns_and_one_based_pixels(tmp_path):
    tasks = plan([write_mot_sequence(tmp_path / "MOT17-01", 1, [(1, 1, 1, 1, 5, 5)])], "mot")
    lines = ["1,7,2.00,1.00,10.00,10.00,0.5000,-1,-1,-1", "1,8,41.00,31.00,10.00,10.00,0.5000,-1,-1,-1"]
    assert write_and_read_submission(tmp_path / "a.zip", "motchallenge", tasks) == {"MOT17-01.txt": lines}
