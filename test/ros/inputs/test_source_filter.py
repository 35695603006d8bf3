import pytest

from utt_ros.ros.inputs.source_filter import SourceFilter


@pytest.mark.parametrize(
    ("publisher_count", "frame_ids", "expected"),
    [(2, "ababba", "aaa"), (1, "aabbb", "aabbb"), (1, "abababab", "abaaa"), (2, "a" + "b" * 9, "abbb")],
    ids=["two publishers", "multiplexer", "relay of two cameras", "first camera times out"],
)
def test_source_filter_keeps_one_camera(publisher_count, frame_ids, expected):
    source_filter = SourceFilter(lambda: publisher_count)
    accepted = [name for index, name in enumerate(frame_ids) if source_filter.accept_image(name, 0.3 * index)]
    assert "".join(accepted) == expected


def test_empty_frame_id_from_one_publisher_is_not_second_camera():
    source_filter = SourceFilter(lambda: 1)
    assert all(source_filter.accept_image(name, 0.0) for name in ["", "optical"] * 4)
