import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import torch
import transformers
import video_fixtures

from utt_ros.errors import UttError
from utt_ros.runtime.networks import Networks
from utt_ros.runtime.resample import CropTransform
from utt_ros.tracking import Options, Tracker

TINY_RECIPE = Path(__file__).parents[1] / "training/tiny.yaml"


@pytest.fixture(scope="module")
def rt_detr(tmp_path_factory):
    """Return a small RT-DETR with random weights, and its directory."""
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 16, 16, 16],
        depths=[1] * 4,
        layer_type="basic",
        out_indices=[2, 3, 4],
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[16] * 3,
        decoder_in_channels=[32] * 3,
        encoder_hidden_dim=32,
        d_model=32,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        decoder_layers=1,
        num_queries=10,
        initializer_range=0.2,
        id2label={0: "Forklift", 1: "person"},
    )
    model, directory = (
        transformers.RTDetrForObjectDetection(config).eval(),
        tmp_path_factory.mktemp("rt_detr"),
    )
    model.save_pretrained(directory)
    transformers.RTDetrImageProcessor().save_pretrained(directory)
    return model, str(directory)


@pytest.mark.parametrize("backend", ["torch", "openvino"])
def test_rt_detr_detections_match_transformers(backend, rt_detr, clips):
    (model, directory), image = rt_detr, clips.people.image(0)
    networks = Networks("light", backend, directory)
    scores, boxes = networks.detect_objects(image)

    transform = CropTransform.from_image(image, networks.config.frame_size)
    processor, rgb = (
        transformers.RTDetrImageProcessor(do_resize=False),
        transform.crop_and_resize(image)[..., ::-1].copy(),
    )
    with torch.no_grad():
        output = model(**processor(rgb, return_tensors="pt"))
    (expected,) = processor.post_process_object_detection(output, 0, [(transform.height, transform.width)])
    for score, label, box in zip(expected["scores"], expected["labels"], expected["boxes"], strict=True):
        same_box = np.abs(boxes - transform.to_source_coordinates(box.numpy())).max(1) < 0.5
        assert np.isclose(scores[same_box, label], score, atol=1e-3).any()
    assert len(expected["scores"]) == 10


def test_detector_labels_define_valid_classes(rt_detr, clips):
    options = {"backend": "torch", "detector": rt_detr[1]}
    tracker = Tracker(Options(classes=("forklift",), **options))
    assert {track.label for track in tracker.update(clips.people.image(0), 0.0)} == {"forklift"}
    with pytest.raises(UttError, match="no label 'car'"):
        Tracker(Options(classes=("car",), **options))


class EmptyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        self.send_error(404)

    do_HEAD = do_GET  # noqa: N815


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        server.requested_paths = []
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("command", "model"), [("track", "facebook/detr-resnet-50"), ("train", "timm/mobilenetv3")]
)
def test_failed_model_download_prints_one_line(command, model, hub, tmp_path):
    video_fixtures.write_sot_sequence(tmp_path / "clip", [[5, 5, 20, 20]] * 3)
    arguments = {
        "track": ["clip/video.avi"],
        "train": [TINY_RECIPE, "--out", "run", "--set", "tasks=[sot]", "sot_data={clip: 1}"],
    }[command]
    path_variables = {name: value for name, value in os.environ.items() if name.endswith("PATH")}
    environment = path_variables | {
        "HOME": str(tmp_path),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
    }
    result = subprocess.run(
        [sys.executable, "-m", "utt_ros.cli", command, *arguments],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith(f"utt {command}: cannot download the model '{model}")
    assert any(model in path for path in hub.requested_paths)
