"""Reading of RTSP and HTTP streams from servers on loopback."""

import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest
from stream_servers import (
    PASSWORD,
    find_free_port,
    publish_rtsp,
    run_http_camera,
    run_rtsp_server,
    wait_until,
)
from video_fixtures import get_frame_number, write_video

from utt_ros.cli.main import main
from utt_ros.errors import UttError
from utt_ros.io.sources import open_playback, open_video_source
from utt_ros.tracking import Box, State, Track, Tracks


@pytest.fixture
def http_camera(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    with run_http_camera() as server:
        yield server


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs the RTSP server mediamtx, from conda-forge")
def test_rtsp_stream_reconnects_and_hides_password(tmp_path, caplog):
    with run_rtsp_server(tmp_path) as url:
        with publish_rtsp(url, frame_number=3):
            frames = open_video_source(url, None).read_frames()
            _, first_stamp, image = next(frames)
            assert get_frame_number(image) == 3
        with closing(frames), publish_rtsp(url, frame_number=9):
            wait_until(lambda: get_frame_number(next(frames)[2]) == 9)
            assert next(frames)[1] > first_stamp
    assert "reconnecting" in caplog.text
    assert PASSWORD not in caplog.text


def test_slow_reader_of_http_stream_gets_latest_frame_and_reconnects(http_camera):
    with closing(open_playback(f"{http_camera.url}/mjpeg")) as playback:
        delay, image, *_ = next(playback)
        assert (delay, get_frame_number(image)) == (0, 1)
        for frame_number in (2, 3):
            http_camera.frame_number, expected_count = frame_number, http_camera.sent_count + 15
            wait_until(lambda: http_camera.sent_count >= expected_count)  # noqa: B023
        assert get_frame_number(next(playback)[1]) == 3
        http_camera.connection_count, http_camera.frame_number = 10, 4
        wait_until(lambda: get_frame_number(next(playback)[1]) == 4 and http_camera.connection_count == 11)


def test_http_file_yields_every_frame_and_ends(http_camera, tmp_path):
    http_camera.clip = write_video(tmp_path / "clip.mkv", 12).read_bytes()
    frames = open_video_source(f"{http_camera.url}/clip", None).read_frames()
    assert [get_frame_number(image) for _, _, image in frames] == list(range(1, 13))


def test_interrupt_ends_tracking_of_stream_normally(http_camera, tmp_path, monkeypatch):
    stamps = []

    def update_tracker(_, stamp, __):
        if len(stamps) == 3:
            raise KeyboardInterrupt
        stamps.append(stamp)
        return Tracks((Track(1, State.TRACKED, "person", 1, Box(0, 0, 9, 9), False, stamp),))

    monkeypatch.setattr("utt_ros.tracking.Tracker", lambda _: SimpleNamespace(update=update_tracker))
    output_path = tmp_path / "rows.txt"
    arguments = ["track", f"{http_camera.url}/mjpeg", "--out", str(output_path)]
    assert main(arguments) == 0
    assert [line[0] for line in output_path.read_text().splitlines()] == ["1", "2", "3"]
    assert stamps == sorted(set(stamps))
    rows = output_path.read_text()
    assert main(arguments) == 130  # interrupted before the first frame
    assert output_path.read_text() == rows


def test_connection_errors_name_cause_without_password(http_camera):
    unbound_address = f"robot:{PASSWORD}@127.0.0.1:{find_free_port()}"
    expected_errors = {
        f"{http_camera.url}/private?password={PASSWORD}": "401 Unauthorized",
        f"RTSP://{unbound_address}/camera": "Connection refused",
        f"ftp://{unbound_address}/camera": "the scheme must be one of rtsp",
    }
    for url, expected_error in expected_errors.items():
        with pytest.raises(UttError, match=expected_error) as raised:
            open_video_source(url, None)
        assert PASSWORD not in f"{raised.value} {raised.value.__context__}"
