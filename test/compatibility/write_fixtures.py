"""Write `fixtures/` with the code of commit 1af93ba. The files are frozen: this script records their origin.

    git worktree add /tmp/released 1af93ba
    /tmp/released/run pytest --version
    /tmp/released/run python test/compatibility/write_fixtures.py $UTT_DATA test/compatibility/fixtures

Tensors hold one value or a short repeating pattern, so that they compress to almost nothing. Every weight is
generated here or trained for two steps from random values, so no pretrained model is redistributed.
"""

import json
import lzma
import os
import re
import shutil
import sys
import tarfile
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import timm
import torch
import transformers
import yaml
from builtin_interfaces.msg import Time
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from safetensors.torch import save_file
from sensor_msgs.msg import Image
from std_msgs.msg import Header

import utt_ros
from utt_ros.cli.main import main
from utt_ros.model.config import ModelConfig
from utt_ros.model.files import DETR
from utt_ros.model.storage import load_model, save_model
from utt_ros.model.unified import UnifiedTracker
from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.node.settings import Settings
from utt_ros.ros.outputs.messages import create_box_message, create_tracks_message
from utt_ros.ros.stamps import StampConverter
from utt_ros.runtime.graph import Graph
from utt_ros.runtime.graph_modules import GraphModuleFactory
from utt_ros.srv import SelectTarget
from utt_ros.tracking import Box, Mode, State, Track, Tracks
from utt_ros.training import loop
from utt_ros.training.checkpoint import save_checkpoint
from utt_ros.training.recipe import Recipe, read_recipe

sys.path.append(str(Path(__file__).parents[1]))
from compatibility.released import summarize_outputs

RELEASE_ROOT = Path(utt_ros.__file__).parents[1]
REPEAT_PERIOD = 37  # elements of a trained tensor that are kept, and repeated to fill it
SMALL_BACKBONE = "timm/mobilenetv3_small_050.lamb_in1k"
SMALL_MODEL = ModelConfig(
    backbone=SMALL_BACKBONE, revision="0" * 40, channels=8, roi_size=3, layers=1, frame_size=128, crop_size=96
)
TRAINING_RECIPE = """\
model: {frozen_backbone: true, channels: 8, roi_size: 3, layers: 1, crop_size: 96, frame_size: 128}
sot_data: {sot/train: 1}
mot_data: {mot/train: 1}
steps: 4
sot_batch: 2
mot_batch: 2
mot_size: 128
mot_targets: 8
workers: 0
checkpoint_every: 2
"""


def compress_file(source, target):
    target.write_bytes(lzma.compress(source.read_bytes(), preset=6 | lzma.PRESET_EXTREME))


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")


def fill_parameters(module):
    """Give each parameter its own value, which half precision holds exactly."""
    for index, parameter in enumerate(module.parameters(), 1):
        parameter.data.fill_(index / 8192)
    return module


def write_interrupted_run(data_directory, output_directory):
    """Train for two steps of four, and record the outputs of the resulting weights."""
    recipe_path, run_directory = output_directory / "run.yaml", Path("run")
    recipe_path.write_text(TRAINING_RECIPE)

    def save_and_interrupt(path, recipe, step, model, optimizer):
        for parameter, state in optimizer.state.items():
            for tensor in (parameter.data, state["exp_avg"], state["exp_avg_sq"]):
                indices = torch.arange(tensor.numel()).reshape(tensor.shape) % REPEAT_PERIOD
                tensor.copy_(tensor.flatten()[indices])
        save_checkpoint(path, recipe, step, model, optimizer)
        save_model(model, path.with_name("model.safetensors"))
        raise InterruptedError

    with patch.object(loop, "save_checkpoint", save_and_interrupt):
        main(["train", str(recipe_path), "--data", str(data_directory), "--out", str(run_directory)])
    for name in ("model", "checkpoint"):
        compress_file(run_directory / f"{name}.safetensors", output_directory / f"run_{name}.safetensors.xz")
    outputs = summarize_outputs(GraphModuleFactory(), Graph, run_directory / "model.safetensors")
    write_json(output_directory / "run_outputs.json", outputs)


def write_constant_checkpoints(output_directory):
    """Take one step at a learning rate of 0, with each gradient equal to its parameter."""
    deformable = replace(
        SMALL_MODEL,
        backbone="timm/resnet18.a1_in1k",
        detection_head="deformable",
        deformable_channels=32,
        deformable_layers=1,
        deformable_queries=4,
        proposal_decoder="corners",
        attention="cross",
    )
    recipes = {
        "centre": Recipe(model=SMALL_MODEL, steps=2),
        "student": Recipe(model=SMALL_MODEL, steps=2, teacher="light", weight_decay=0),
        "deformable": Recipe(model=deformable, steps=2),
    }
    for name, recipe in recipes.items():
        model = fill_parameters(UnifiedTracker(recipe.model, pretrained=False))
        optimizer = loop._optimizer(model, recipe)
        for group in optimizer.param_groups:
            group["lr"] = 0.0
        for parameter in model.parameters():
            parameter.grad = parameter.detach().clone()
        optimizer.step()
        save_checkpoint(Path("checkpoint"), recipe, 1, model, optimizer)
        compress_file(Path("checkpoint"), output_directory / f"{name}_checkpoint.safetensors.xz")
        if name == "centre":
            save_model(model, Path("weights"))
            assert load_model(Path("weights")).config == recipe.model
            compress_file(Path("weights"), output_directory / "centre_model.safetensors.xz")


def write_bundle(output_directory):
    """Bundle small models from directories that are named as on the Hub, so the layout is the usual one."""
    backbone = ModelConfig.backbone
    Path(backbone).mkdir(parents=True)
    trunk = fill_parameters(timm.create_model(Path(backbone).name))
    save_file(trunk.state_dict(), Path(backbone, "model.safetensors"))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.YolosConfig(
        **sizes, image_size=[32, 32], num_detection_tokens=2, id2label={0: "bundled", 1: "person"}
    )
    fill_parameters(transformers.YolosForObjectDetection(config)).save_pretrained(DETR)
    transformers.YolosImageProcessor().save_pretrained(DETR)
    model = UnifiedTracker(replace(SMALL_MODEL, backbone=backbone, frozen_backbone=True), pretrained=False)
    save_model(fill_parameters(model), Path("frozen.safetensors"))
    assert main(["bundle", "bundle", "--model", "frozen.safetensors"]) == 0
    with tarfile.open(output_directory / "bundle.tar.xz", "w:xz") as archive:
        archive.add("bundle")


def write_settings(output_directory):
    """Copy the shipped recipes, and write a parameter file that changes every parameter."""
    shutil.copytree(RELEASE_ROOT / "config/train", output_directory / "recipes", dirs_exist_ok=True)
    recipes = {
        path.name: asdict(read_recipe(path, [])) for path in sorted(output_directory.glob("recipes/*"))
    }
    write_json(output_directory / "recipes.json", recipes)
    settings = Settings(
        model="full",
        backend="openvino",
        detector="none",
        key_interval=12,
        classes=("person", "dog"),
        new_track_score=0.5,
        people_while_following=True,
        reacquire_timeout=45.0,
        nearest_range=4.5,
        autostart=False,
        cameras=("front", "rear"),
        fixed_frame="odom",
        max_rate=15.0,
    )
    assert all(value != getattr(Settings(), name) for name, value in asdict(settings).items())
    parameters = {"/**": {"ros__parameters": json.loads(json.dumps(asdict(settings)))}}
    (output_directory / "parameters.yaml").write_text(yaml.safe_dump(parameters))


def write_bag(output_directory):
    """Record the node's result and a selection, as `rclpy` serializes them, with their definitions."""
    typestore = get_typestore(Stores.ROS2_JAZZY)
    definitions = {f"utt_ros/msg/{path.stem}": path.read_text() for path in RELEASE_ROOT.glob("msg/*.msg")}
    request, response = (RELEASE_ROOT / "srv/SelectTarget.srv").read_text().split("---\n")
    definitions |= {
        "utt_ros/msg/SelectTarget_Request": request,
        "utt_ros/msg/SelectTarget_Response": response,
    }
    for name, definition in definitions.items():
        typestore.register(get_types_from_msg(definition, name))
    stamp, box = Time(sec=1_700_000_000, nanosec=5), Box(10.5, 20.0, 50.0, 90.25)
    frame = ReceivedFrame(Image(header=Header(stamp=stamp, frame_id="optical")), stamp, 0.0)
    geometry = (0.25, (1.0, 2.0, 3.0), tuple(range(1, 10)), (0.5, -0.5, 0.125))
    tracks = Tracks((Track(7, State.TRACKED, "person", 0.75, box, True, 0.0, *geometry),), Mode.FOLLOW, 7)
    messages = {
        "/utt/tracks": create_tracks_message(
            tracks, np.zeros((480, 640, 3)), frame, "odom", StampConverter(stamp)
        ),
        "/request": SelectTarget.Request(track_id=7, box=create_box_message(box), nearest=True, stamp=stamp),
        "/response": SelectTarget.Response(success=True, message="following 7", track_id=7),
    }
    shutil.rmtree(output_directory / "bag", ignore_errors=True)
    with Writer(output_directory / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, message in messages.items():
            connection = writer.add_connection(
                topic, f"utt_ros/msg/{type(message).__name__}", typestore=typestore
            )
            writer.write(connection, stamp.sec * 10**9, serialize_message(message))


def write_examples(output_directory):
    """Copy each page's Python block."""
    (output_directory / "examples").mkdir(exist_ok=True)
    for page in RELEASE_ROOT.glob("docs/*.md"):
        if blocks := re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            (output_directory / "examples" / f"{page.stem}.txt").write_text("\n".join(blocks))


if __name__ == "__main__":
    data_root, fixture_directory = (Path(argument).resolve() for argument in sys.argv[1:])
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        write_interrupted_run(data_root, fixture_directory)
        for write in (write_settings, write_bag, write_examples, write_constant_checkpoints, write_bundle):
            write(fixture_directory)
