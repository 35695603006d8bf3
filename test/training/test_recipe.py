import re
import subprocess
import sys
from dataclasses import fields

import pytest
from training.training_helpers import RECIPE_DIRECTORY, TINY_RECIPE, create_train_arguments

from utt_ros.errors import UttError
from utt_ros.model.config import ModelConfig
from utt_ros.training.recipe import Recipe, read_recipe


def test_override_replaces_only_named_setting():
    recipe = read_recipe(TINY_RECIPE, ["model.layers=5", "learning_rate=1e-4", "tasks=[mot]"])
    assert (recipe.model.layers, recipe.learning_rate, recipe.tasks) == (5, 0.0001, ("mot",))
    assert (recipe.model.channels, recipe.steps) == (32, 4)


@pytest.mark.parametrize(
    ("override", "expected_error"),
    [
        ("step=3", "there is no setting step; did you mean steps?"),
        ("model.chanels=8", "there is no setting model.chanels; did you mean model.channels?"),
        ("layers=3", "there is no setting layers; did you mean model.layers?"),
        ("model.seed=3", "there is no setting model.seed; did you mean seed?"),
        ("steps=1:30", "not '1:30'"),
        ("steps", "--set takes name=value"),
        ("steps=0", "steps: Input should be greater than 0, not 0"),
        ("steps=800,000", "not '800,000'"),
        ("learning_rate=.nan", "learning_rate: Input should be a finite number"),
        ("tasks=[sot", "--set tasks is not valid YAML"),
        ("tasks=[vos]", "'sot' or 'mot', not 'vos'"),
        ("sot_data={}", "sot_data names no data set"),
        ("mot_data={a: -1}", "mot_data.a: Input should be greater than 0"),
        ("hold_out_every=1", "would leave no stills"),
        ("model.stride=4", "model.stride: Input should be 8 or 16"),
        ("model.layers=0", "model.layers must be above 0"),
        ("model.crop_size=100", "model.crop_size must be a multiple of 32"),
        ("model.frame_size=8", "at least 64"),
        ("model.heads=5", "a multiple of model.heads"),
        ("model.detection_head=detr", "needs model.frozen_backbone"),
        ("model.backbone=timm/resnet18.a1_in1k", "model.revision must name a commit"),
        ("model.backbone=timm/mobilenetv3_small_050.lamb_in1k", "not supported; use mobilenetv3_small_075"),
    ],
)
def test_invalid_setting_error_names_setting(override, expected_error):
    with pytest.raises(UttError, match=re.escape(expected_error)):
        read_recipe(TINY_RECIPE, [override])


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (b"", "must hold `name: value` lines"),
        (b"model: light", "indented under `model:`"),
        (b"sot_batch: 2", "steps: Field required"),
        (b"Steps: 2", "there is no setting Steps; did you mean steps?"),
        (b"steps: 1\nseed: 1\nsteps: 2", "line 3 sets steps a second time"),
        (b"model:\n\tlayers: 1", "'\\t' that cannot start any token at line 2"),
        ("steps: 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_file_error_names_file(text, expected_error, tmp_path):
    (tmp_path / "recipe.yaml").write_bytes(text)
    with pytest.raises(UttError, match=f"recipe.yaml.*{re.escape(expected_error)}"):
        read_recipe(tmp_path / "recipe.yaml", [])


def test_recipe_accepts_bom_and_crlf(tmp_path):
    (tmp_path / "recipe.yaml").write_text(TINY_RECIPE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_recipe(tmp_path / "recipe.yaml", []) == read_recipe(TINY_RECIPE, [])


def test_recipe_accepts_non_breaking_spaces(tmp_path):
    (tmp_path / "recipe.yaml").write_text(TINY_RECIPE.read_text().replace(" ", "\xa0"), encoding="utf-8")
    assert read_recipe(tmp_path / "recipe.yaml", []) == read_recipe(TINY_RECIPE, [])


@pytest.mark.parametrize("text", ["10", "010", "1_0", "+10", "'10'"])
def test_integer_is_parsed_as_decimal(text):
    assert read_recipe(TINY_RECIPE, [f"steps={text}"]).steps == 10


def test_directory_name_resembling_date_number_or_boolean_stays_string():
    overrides = ["sot_data={2026-05-04: 1, 2026: 2, 07: 3, off: 4}", "validation={sot: 2026-05-05, mot: 01}"]
    recipe = read_recipe(TINY_RECIPE, overrides)
    assert recipe.sot_data == {"2026-05-04": 1, "2026": 2, "07": 3, "off": 4}
    assert recipe.validation == {"sot": "2026-05-05", "mot": "01"}


def test_dataset_weights_accept_yaml_merge_key(tmp_path):
    (tmp_path / "recipe.yaml").write_text("steps: 1\nmot_data: &people {a: 1}\nsot_data: {<<: *people, b: 2}")
    assert read_recipe(tmp_path / "recipe.yaml", []).sot_data == {"a": 1, "b": 2}


def test_documentation_describes_every_setting():
    page = (RECIPE_DIRECTORY.parents[1] / "docs/training.md").read_text()
    assert [
        field.name for field in (*fields(Recipe), *fields(ModelConfig)) if f"`{field.name}`" not in page
    ] == []


@pytest.mark.parametrize("module", ["pydantic", "tensorboard"])
def test_missing_extra_error_includes_install_hint(module, tmp_path):
    code = f"import sys; sys.modules[{module!r}] = None; from utt_ros.cli.main import main; sys.exit(main())"
    result = subprocess.run(
        [sys.executable, "-c", code, *create_train_arguments(tmp_path, tmp_path)],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stderr == f"utt train: {module} is missing: install utt_ros[train], or use ./run\n"
