"""Adding classes to `light`: the samples, the loss, the stored file, and tracking with it."""

import json
import shutil
from dataclasses import fields
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from runtime import onnx_sessions
from safetensors.torch import load_file, save_file
from training.training_helpers import RECIPE_DIRECTORY, get_training_error, run_training

from utt_ros.boxes import compute_max_iou, from_xywh
from utt_ros.cli.main import main
from utt_ros.datasets import open_dataset
from utt_ros.datasets.coco_writer import CocoImage, write_coco
from utt_ros.errors import UttError
from utt_ros.model.class_head import ClassCandidates
from utt_ros.model.companions import EVIDENCE_FILE, SHIPPED_COMPANION_DIRECTORY
from utt_ros.model.file_format import read_metadata
from utt_ros.model.files import read_config, resolve_weights_path
from utt_ros.model.layers import compute_cell_centers
from utt_ros.model.storage import load_model
from utt_ros.runtime.backends.openvino.quantization import load_shipped_ranges
from utt_ros.runtime.backends.tensorrt.fp16_conversion import convert_to_fp16
from utt_ros.runtime.export import export_onnx
from utt_ros.runtime.graph import Graph
from utt_ros.runtime.graph_modules import GraphModuleFactory
from utt_ros.tracking import Options, Tracker
from utt_ros.training.classes.feature_cache import ClassTargets
from utt_ros.training.classes.losses import compute_class_losses
from utt_ros.training.classes.recipe import ClassRecipe
from utt_ros.training.classes.views import ViewSampler

RECIPE, LIGHT = RECIPE_DIRECTORY / "classes.yaml", resolve_weights_path("light")
IMAGE_SIDE, BOX_SIDE = 128, 44
SHORT_RUN_SETTINGS = ("view_count=2", "view_size=128", "steps=1", "batch_size=2")


def create_image(rng):
    """Return a grey image with a red disc and a striped square, and the box of each by class name."""
    image = rng.integers(100, 128, (IMAGE_SIDE, IMAGE_SIDE, 3), np.uint8)
    disc_x, crate_x = rng.permutation([8, 72]).tolist()
    disc_y, crate_y = rng.integers(4, IMAGE_SIDE - BOX_SIDE, 2).tolist()
    cv2.circle(image, (disc_x + BOX_SIDE // 2, disc_y + BOX_SIDE // 2), BOX_SIDE // 2, (0, 0, 255), -1)
    stripes = np.arange(BOX_SIDE)[:, None] // 9 % 2 * 255
    image[crate_y : crate_y + BOX_SIDE, crate_x : crate_x + BOX_SIDE] = stripes
    return image, {
        "disc": (disc_x, disc_y, BOX_SIDE, BOX_SIDE),
        "crate": (crate_x, crate_y, BOX_SIDE, BOX_SIDE),
    }


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Write data sets that show both objects but label only their own class, and `light` for small frames."""
    root, rng = tmp_path_factory.mktemp("classes"), np.random.default_rng(0)
    for name in ("disc", "crate"):
        (root / name).mkdir()
        images = []
        for index in range(8):
            image, boxes = create_image(rng)
            cv2.imwrite(str(root / name / f"{index}.png"), image)
            images.append(CocoImage(f"{index}.png", IMAGE_SIDE, IMAGE_SIDE, [(name, boxes[name])]))
        write_coco(root / name / "annotations.json", images, [name], "")
    write_coco(root / "disc/empty.json", [CocoImage("0.png", IMAGE_SIDE, IMAGE_SIDE, [])], ["cone"], "")
    metadata = read_metadata(LIGHT)
    config = json.dumps(json.loads(metadata["config"]) | {"frame_size": IMAGE_SIDE})
    save_file(load_file(LIGHT), root / "model.safetensors", metadata | {"config": config})
    shutil.copy(SHIPPED_COMPANION_DIRECTORY / EVIDENCE_FILE, root)
    return root


@pytest.fixture(scope="module")
def weights(root):
    settings = ("data=[disc, crate]", f"start_from={root}", "view_count=60", "view_size=128", "steps=200")
    return run_training(root, root / "run", *settings, "batch_size=4", "learning_rate=0.01", recipe=RECIPE)


def test_tracker_reports_each_new_class_in_unseen_image(weights):
    assert read_config(weights).classes == ("person", "crate", "disc")
    options = Options(
        model=str(weights), backend="torch", detector="none", classes=("disc", "person", "Crate")
    )
    tracker, (image, boxes) = Tracker(options), create_image(np.random.default_rng(1))
    for index in range(4):
        tracks = tracker.update(image, index / 10)
    assert sorted(track.label for track in tracks) == ["crate", "disc"]
    assert all(compute_max_iou(from_xywh(track.box), from_xywh(boxes[track.label])) > 0.6 for track in tracks)


def test_eval_scores_detection_of_new_class(weights, root, capsys):
    arguments = ["eval", str(root / "disc"), "--task", "detect", "--model", str(weights), "--json"]
    arguments += ["--backend", "torch", "--detector", "none"]
    assert main([*arguments, "--classes", "disc"]) == 0
    assert json.loads(capsys.readouterr().out)["classes"]["disc"]["AP50"] > 90
    assert main([*arguments, "--classes", "crate"]) == 1
    assert "does not label" in capsys.readouterr().err


def test_new_classes_leave_people_and_following_unchanged(weights, root):
    tensors, light_tensors = load_file(weights), load_file(LIGHT)
    assert all(tensors[name].equal(tensor) for name, tensor in light_tensors.items())
    assert weights.with_name(EVIDENCE_FILE).read_bytes() == (root / EVIDENCE_FILE).read_bytes()
    assert load_shipped_ranges(Graph("frame", weights, 64, 64)) == load_shipped_ranges(
        Graph("frame", LIGHT, 64, 64)
    )
    model, light = load_model(weights), load_model(LIGHT)
    with torch.no_grad():
        features = light.backbone(torch.from_numpy(create_image(np.random.default_rng(1))[0])[None])
        (scores, boxes), expected = model.detect_objects(features), light.detect_objects(features)
    position_count = expected.scores.shape[1]
    assert scores[:, :position_count, :1].equal(expected.scores)
    assert boxes[:, :position_count].equal(expected.boxes)
    assert not scores[:, position_count:, 0].any()


def test_changed_tensor_disables_shipped_ranges(tmp_path):
    tensors = load_file(LIGHT)
    tensors["appearance.out.bias"] = tensors["appearance.out.bias"] + 1
    save_file(tensors, tmp_path / "model.safetensors", read_metadata(LIGHT))
    assert load_shipped_ranges(Graph("frame", tmp_path / "model.safetensors", 64, 64)) == {}


def test_half_precision_export_matches_eager_model(weights):
    module, inputs = GraphModuleFactory().create_module(Graph("frame", weights, IMAGE_SIDE, IMAGE_SIDE))
    image = create_image(np.random.default_rng(1))[0]
    _, scores, boxes = onnx_sessions.run_session(
        onnx_sessions.create_rounding_session(convert_to_fp16(export_onnx(module, inputs))), [image]
    )
    with torch.no_grad():
        _, expected_scores, expected_boxes = (output.numpy() for output in module(torch.from_numpy(image)))
    np.testing.assert_allclose(scores, expected_scores, atol=0.03)
    is_detection = expected_scores.max(1) > 0.3
    np.testing.assert_allclose(boxes[is_detection], expected_boxes[is_detection], atol=1)


def test_person_can_be_dropped_and_class_head_replaced(weights, root, tmp_path):
    settings = ("data=[disc]", "background_data=[disc/empty.json]", "classes=[Disc]", f"start_from={weights}")
    path = run_training(root, tmp_path, *SHORT_RUN_SETTINGS, *settings, recipe=RECIPE)
    tracker = Tracker(Options(model=str(path), backend="torch", detector="none", classes=("disc",)))
    assert tracker.networks.encode_frame(create_image(np.random.default_rng(1))[0]).candidates[0].shape == (
        256,
        1,
    )
    with pytest.raises(UttError, match="no label 'person'; it has disc"):
        Tracker(Options(), networks=tracker.networks)


def test_views_mark_only_classes_of_their_data_set_as_labelled(root):
    sequences = [*open_dataset(root / "disc"), *open_dataset(root / "crate")]
    sampler = ViewSampler(sequences, ("disc", "crate"), IMAGE_SIDE, IMAGE_SIDE)
    views = list(islice(sampler.generate_views(np.random.default_rng(0)), 30))
    assert {(*view.class_ids, *view.is_class_labelled) for view in views} == {
        (0, True, False),
        (1, False, True),
    }
    for view in views:
        if view.class_ids[0] == 0 and view.is_instance[0]:
            x, y = ((view.boxes[0, :2] + view.boxes[0, 2:]) / 2).astype(int)
            assert int(view.image[y, x, 2]) > int(view.image[y, x, 0]) + 50


def test_loss_skips_unlabelled_class_and_ignored_box():
    centers = compute_cell_centers(torch.empty(1, 1, 8, 8), 8)
    logits = torch.zeros(1, 64, 3, requires_grad=True)
    candidates = ClassCandidates(logits, torch.cat([centers - 12, centers + 12], -1)[None])
    targets = ClassTargets(
        boxes=torch.tensor([[[0.0, 0, 24, 24], [32, 32, 64, 64]]]),
        class_ids=torch.tensor([[1, 1]]),
        is_instance=torch.tensor([[True, False]]),
        is_class_labelled=torch.tensor([[True, True, False]]),
    )
    compute_class_losses(candidates, centers, targets, 64)["heat"].backward()
    background, labelled, unlabelled = logits.grad.reshape(8, 8, 3).unbind(-1)
    assert (background > 0).all()
    assert labelled[1, 1] < 0 < labelled[1, 6]
    assert not labelled[4:, 4:].any()
    assert not unlabelled.any()


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [
        (("classes=[person]",), "needs a class other than person; data labels disc"),
        (("classes=[disk]",), "classes has 'disk', but data labels disc"),
        (("data=[disc, crate]", "classes=[disc]"), "data set crate labels none of disc"),
        (("data=[disc, disc/empty.json]",), "no box of class 'cone'"),
        (("start_from=full",), "detection_head=detr"),
        (("view_size=130",), "view_size"),
    ],
)
def test_invalid_recipe_is_rejected_before_writing(settings, expected_error, root, tmp_path, capsys):
    assert expected_error in get_training_error(
        capsys, root, tmp_path, "data=[disc]", *settings, recipe=RECIPE
    )
    assert not list(tmp_path.iterdir())


def test_existing_model_is_not_replaced(root, capsys):
    assert "already holds a model" in get_training_error(capsys, root, root, "data=[disc]", recipe=RECIPE)


def test_tracking_recipe_rejects_other_classes(weights, root, tmp_path, capsys):
    settings, recipe = ("sot_data={disc: 1}", "mot_data={disc: 1}"), RECIPE_DIRECTORY / "finetune.yaml"
    for setting, expected_error in (
        ("model.classes=[disc]", "`component: classes` adds others"),
        (f"start_from={weights}", "has classes person, crate, disc, not person"),
    ):
        assert expected_error in get_training_error(capsys, root, tmp_path, *settings, setting, recipe=recipe)


@pytest.mark.parametrize("classes", [[], "disc", ["Disc"], ["disc", "disc"], ["disc", "person"], [1], [""]])
def test_weights_with_invalid_classes_are_rejected(classes, weights, tmp_path):
    metadata = read_metadata(weights)
    config = json.dumps(json.loads(metadata["config"]) | {"classes": classes})
    save_file({}, tmp_path / "model.safetensors", metadata | {"config": config})
    with pytest.raises(UttError, match="invalid model configuration: classes is"):
        read_config(tmp_path / "model.safetensors")


def test_documentation_describes_every_class_setting():
    page = (RECIPE_DIRECTORY.parents[1] / "docs/training.md").read_text()
    assert [field.name for field in fields(ClassRecipe) if f"`{field.name}`" not in page] == []
