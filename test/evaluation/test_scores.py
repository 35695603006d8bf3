import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import write_lines
from video_fixtures import write_mot_sequence, write_sot_sequence

from utt_ros.boxes import compute_iou, from_xywh
from utt_ros.datasets import open_dataset
from utt_ros.datasets.rows import Rows
from utt_ros.errors import UttError
from utt_ros.evaluation import load_rows, plan, score
from utt_ros.evaluation.overlap import compute_rowwise_iou

TARGET_BOX, DISTANT_BOX, EMPTY_BOX = (0, 0, 10, 10), (40, 30, 10, 10), (0, 0, 0, 0)


def create_rows(*entries):
    """Create `Rows` from `(frame, id, box)` entries."""
    table = np.reshape([(frame, track, *box) for frame, track, box in entries], (-1, 6)).astype(int)
    return Rows(table[:, 0], table[:, 1], from_xywh(table[:, 2:]), np.ones(len(table)))


def create_label_rows(frames, identity=1, box=TARGET_BOX, flag_and_class=(1, 1), visibility=1):
    """Create the rows of `gt.txt` for one person."""
    return [
        (frame, identity, box[0] + 1, box[1] + 1, *box[2:], *flag_and_class, visibility) for frame in frames
    ]


@pytest.mark.parametrize(
    ("split", "task", "baseline", "expected_scores"),
    [
        ("sot/val", "sot", "nano", {"success": 68.8}),
        ("mot/val", "mot", "bytetrack", {"HOTA": 52.9, "MOTA": 62.6, "IDF1": 64.2, "IDSW": 53}),
        ("mot/val", "follow", "bytetrack", {"held": 54.9, "wrong": 2.0}),
    ],
)
def test_baseline_rows_reproduce_reference_scores(data, split, task, baseline, expected_scores):
    directory = data.parent / "peers/rows" / baseline
    if not directory.is_dir():
        pytest.skip(f"needs the baseline's rows in {directory}")
    tasks = plan(open_dataset(data / split), task)
    overall = score(task, tasks, [load_rows(directory, evaluation_task) for evaluation_task in tasks]).overall
    assert {name: overall[name] for name in expected_scores} == pytest.approx(expected_scores, abs=0.3)


def test_sot_scores_match_worked_example(tmp_path):
    tasks = plan([write_sot_sequence(tmp_path, [TARGET_BOX, TARGET_BOX, EMPTY_BOX, TARGET_BOX])], "sot")
    rows = create_rows((1, 1, TARGET_BOX), (2, 1, (0, 0, 10, 5)), (3, 1, DISTANT_BOX))
    assert score("sot", tasks, [rows]).overall == pytest.approx({
        "success": 100 * (20 + 10 + 0) / 21 / 3,
        "precision": 100 * 2 / 3,
        "normalized_precision": 100 * (51 + 26 + 0) / 51 / 3,
        "OP75": 100 / 3,
    })  # fmt: skip


def test_sot_sequences_have_equal_weight_regardless_of_length(tmp_path):
    tasks = plan(
        [
            write_sot_sequence(tmp_path / "a", [TARGET_BOX]),
            write_sot_sequence(tmp_path / "b", [TARGET_BOX] * 9),
        ],
        "sot",
    )
    report = score("sot", tasks, [create_rows((1, 1, TARGET_BOX)), create_rows()])
    assert [scores["OP75"] for scores in (report.overall, *report.sequences.values())] == [50, 100, 0]


def test_multiple_boxes_for_single_target_are_rejected(tmp_path):
    with pytest.raises(UttError, match="frame 1 has 2 rows"):
        score(
            "sot",
            plan([write_sot_sequence(tmp_path, [TARGET_BOX])], "sot"),
            [create_rows((1, 1, TARGET_BOX), (1, 2, TARGET_BOX))],
        )


def test_follow_scores_match_worked_example(tmp_path):
    write_lines(tmp_path / "follow.csv", [("person", "first", "last", *"xywh"), (1, 1, 9, *TARGET_BOX)])
    sequence = write_mot_sequence(
        tmp_path,
        9,
        create_label_rows([1, 2, 3, 4], flag_and_class=(0, 1)) + create_label_rows([5], visibility=0.2),
    )
    rows = create_rows(
        (1, 1, TARGET_BOX),
        (2, 1, TARGET_BOX),
        (3, 1, DISTANT_BOX),
        (5, 1, TARGET_BOX),
        (6, 1, TARGET_BOX),
        (7, 1, TARGET_BOX),
    )
    overall = score("follow", plan([sequence], "follow"), [rows]).overall
    assert overall == pytest.approx({"held": 100 / 3, "wrong": 100 * 3 / 8, "longest_wrong": 0.2})
    overall = score("follow", plan([sequence], "follow", every=2), [rows]).overall
    assert overall == pytest.approx({"held": 0, "wrong": 100 * 2 / 4, "longest_wrong": 0.2})


def test_derived_follow_task_starts_at_first_selectable_frame(tmp_path):
    labels = (
        create_label_rows([1, 2], visibility=0.4)
        + create_label_rows(range(3, 15))
        + create_label_rows([1, 2], identity=2)
    )
    (evaluation_task,) = plan([write_mot_sequence(tmp_path, 50, labels)], "follow")
    assert (evaluation_task.target, evaluation_task.frames, evaluation_task.box.tolist()) == (
        1,
        range(3, 45),
        list(TARGET_BOX),
    )


@pytest.mark.parametrize(("task", "expected_error"), [((2, 1, 2), "has no label"), ((1, 1, 3), "at most 2")])
def test_invalid_follow_task_error_includes_line_number(tmp_path, task, expected_error):
    write_lines(tmp_path / "follow.csv", [(*task, *TARGET_BOX)])
    with pytest.raises(UttError, match=f"follow.csv, line 1: .*{expected_error}"):
        plan([write_mot_sequence(tmp_path, 2, create_label_rows([1, 2]))], "follow")


@pytest.mark.parametrize(("flag_and_class", "expected_mota"), [((0, 7), 75), ((0, 3), 50), ((0, 1), 50)])
def test_mota_ignores_only_distractor_matches(tmp_path, flag_and_class, expected_mota):
    sequence = write_mot_sequence(
        tmp_path, 4, create_label_rows([1, 2, 3, 4]) + create_label_rows([1], 2, DISTANT_BOX, flag_and_class)
    )
    rows = create_rows(
        (1, 5, TARGET_BOX),
        (2, 5, TARGET_BOX),
        (3, 2_000_000_000, TARGET_BOX),
        (4, 2_000_000_000, TARGET_BOX),
        (1, 9, DISTANT_BOX),
    )
    overall = score("mot", plan([sequence], "mot"), [rows]).overall
    assert (overall["MOTA"], overall["MOTP"], overall["IDSW"]) == (expected_mota, 100, 1)


def test_mot_scores_are_zero_for_empty_output(tmp_path):
    assert set(
        score(
            "mot", plan([write_mot_sequence(tmp_path, 2, create_label_rows([1]))], "mot"), [create_rows()]
        ).overall.values()
    ) == {0}


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.integers(0, 30)] * 8), min_size=1, max_size=5))
def test_rowwise_iou_equals_diagonal_of_pairwise_iou(values):
    first_boxes, second_boxes = from_xywh(np.array(values)[:, :4]), from_xywh(np.array(values)[:, 4:])
    np.testing.assert_allclose(
        compute_rowwise_iou(first_boxes, second_boxes),
        compute_iou(first_boxes, second_boxes).diagonal(),
        atol=1e-6,
    )


def test_evaluation_import_does_not_load_torch_or_extras():
    code = "import sys, utt_ros.evaluation; print({'torch', 'trackeval', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
