"""RTSP and HTTP cameras on loopback, whose frames encode their number as intensity."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import av
import cv2
from video_fixtures import create_frame

TIMEOUT_SECONDS = 30
FRAME_PERIOD_SECONDS = 0.02
PASSWORD = "s3cret"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_SECONDS} s"
        time.sleep(0.01)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_rtsp_server(directory):
    """Run MediaMTX with only RTSP over TCP enabled, and yield the URL of a path that needs a password."""
    port = find_free_port()
    permissions = [{"action": "publish"}, {"action": "read"}]
    config = {
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": "robot", "pass": PASSWORD, "permissions": permissions}],
        "paths": {"camera": {}},
    }
    (directory / "mediamtx.yml").write_text(json.dumps(config))
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=directory) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield f"rtsp://robot:{PASSWORD}@127.0.0.1:{port}/camera"
        finally:
            process.kill()


@contextmanager
def publish_rtsp(url, frame_number):
    """Publish H.264 of one constant frame until the block ends."""
    stop_event = threading.Event()
    with av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
        stream = container.add_stream("libx264", 50, {"tune": "zerolatency", "g": "5"}, width=64, height=48)
        container.start_encoding()

        def send_frames():
            for index in count():
                frame = av.VideoFrame.from_ndarray(create_frame(frame_number), "bgr24")
                frame.pts = index
                container.mux(stream.encode(frame))
                if stop_event.wait(FRAME_PERIOD_SECONDS):
                    return

        thread = threading.Thread(target=send_frames)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()


class _CameraHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        with suppress(ConnectionError):
            if self.path == "/clip":
                self.send_response(200)
                self.send_header("Content-Length", str(len(self.server.clip)))
                self.end_headers()
                self.wfile.write(self.server.clip)
            elif self.path.startswith("/mjpeg"):
                self._send_mjpeg()
            else:
                self.send_error(401)

    def _send_mjpeg(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        connection_count = self.server.connection_count = self.server.connection_count + 1
        while connection_count == self.server.connection_count:
            jpeg = cv2.imencode(".jpg", create_frame(self.server.frame_number))[1].tobytes()
            header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            self.wfile.write(header.encode() + jpeg + b"\r\n")
            self.server.sent_count += 1
            time.sleep(FRAME_PERIOD_SECONDS)

    def log_message(self, *_):
        pass


@contextmanager
def run_http_camera():
    """Serve `frame_number` at /mjpeg and `clip` at /clip. Changing `connection_count` disconnects."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _CameraHandler) as server:
        server.frame_number, server.connection_count, server.sent_count = 1, 0, 0
        server.url = f"http://robot:{PASSWORD}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.connection_count = -1
            server.shutdown()
