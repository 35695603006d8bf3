"""Redaction of the credentials in stream URLs."""

import pytest
from stream_servers import PASSWORD

from utt_ros.cli.main import main
from utt_ros.io.urls import redact_url


@pytest.mark.parametrize(
    "arguments", ["URL", "track a.mp4 URL", "track a.mp4 --stop=URL", "eval URL --task mot"]
)
def test_url_in_invalid_arguments_is_redacted(capsys, arguments):
    try:
        status = main(arguments.replace("URL", f"rtsp://robot:{PASSWORD}@127.0.0.1:1/camera").split())
    except SystemExit as exit_request:
        status = exit_request.code
    error_text = capsys.readouterr().err
    assert status
    assert "rtsp://127.0.0.1:1" in error_text
    assert PASSWORD not in error_text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("rtsp://robot:p@ss/w#rd@camera.invalid:554/main", "rtsp://camera.invalid:554"),
        ("rtsp://[::1]/user=robot_password=word.sdp", "rtsp://[::1]"),
        ("http://camera.invalid?password=word", "http://camera.invalid"),
        ("http://camera.invalid/video?password=p@word", "http://..."),
        ("rtsp://robot:word", "rtsp://..."),
    ],
)
def test_redacted_url_has_only_host(url, expected):
    assert redact_url(url) == expected
