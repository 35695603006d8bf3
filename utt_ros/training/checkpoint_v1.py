"""The migration of checkpoint format 1, which keys the optimizer's state by parameter index.

The index depended on the order in which modules declared their attributes, and on the optimizer's parameter
groups. Both are recorded here as they were, so that the model and the optimizer are free to change.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from torch import Tensor

from utt_ros.errors import UttError
from utt_ros.model.file_format import parse_field

_BUFFER_SUFFIXES = (".running_mean", ".running_var", ".num_batches_tracked")
_RECIPE_DEFAULTS = {"teacher": None, "bfloat16_on_cpu": False}  # release 0.1.0 did not store these
# One line for each module class: its attributes in declaration order.
_ATTRIBUTE_ORDERS = [
    line.split()
    for line in (
        "weight bias",
        "backbone detection_head target_decoder target_model proposal_decoder target_transformer appearance",
        "trunk laterals blocks out",
        "tower out",
        "attention norm feed_forward",
        "query key value out",
        "ffn norm",
        "attended appearance responses head hint",
        "bin_encoding self_attention self_norm fc cross_attention norm feed_forward box_head presence_head",
        "bin out",
        # timm's MobileNetV3 and ResNet blocks
        "conv_dw bn1 se conv_pw bn2",
        "conv_pw bn1 conv_dw bn2 se conv_pwl bn3",
        "conv bn1",
        "conv_reduce conv_expand",
        "conv1 bn1 conv2 bn2 conv3 bn3 se downsample",
        # Deformable DETR
        "level_encoding queries anchors projections encoder decoder classifiers",
        "layers bbox_embed",
        "self_attn self_attn_layer_norm encoder_attn encoder_attn_layer_norm mlp final_layer_norm",
        "sampling_offsets attention_weights value_proj output_proj",
        "k_proj v_proj q_proj o_proj",
        "fc1 fc2",
    )
]


def migrate_checkpoint_v1(
    path: Path, metadata: dict[str, str], tensors: dict[str, Tensor]
) -> tuple[dict[str, str], dict[str, Tensor]]:
    """Convert format 1 to format 2, which keys the optimizer's state by parameter name."""
    recipe = _RECIPE_DEFAULTS | parse_field(path, metadata, "recipe", dict)
    migrated = {key: tensor for key, tensor in tensors.items() if key.startswith("model/")}
    parameters = {
        key.removeprefix("model/"): tensor
        for key, tensor in migrated.items()
        if not key.endswith(_BUFFER_SUFFIXES)
    }
    groups = defaultdict[tuple[float, float], list[str]](list)
    try:
        for name in sort_parameter_names(parameters):
            is_inherited = recipe["teacher"] and not name.startswith("backbone.")
            is_pretrained = is_inherited or name.startswith("backbone.trunk.")
            learning_rate = recipe["backbone_learning_rate" if is_pretrained else "learning_rate"]
            groups[learning_rate, recipe["weight_decay"] * (parameters[name].ndim > 1)].append(name)
    except (KeyError, TypeError, ValueError) as error:
        raise UttError(f"{path} is not a valid checkpoint of format 1: {error!r}") from error
    ordered_names = [name for group in groups.values() for name in group]
    names_by_index = {str(index): name for index, name in enumerate(ordered_names)}
    optimized_names = set()
    for key in tensors.keys() - migrated.keys():
        index, _, state_name = key.partition("/")
        if index in names_by_index:
            optimized_names.add(names_by_index[index])
            migrated[f"optimizer/{names_by_index[index]}/{state_name}"] = tensors[key]
        else:
            migrated[key] = tensors[key]  # the reader reports it as unexpected
    fields = {"weights_format": 1, "recipe": recipe, "optimized_parameters": sorted(optimized_names)}
    return metadata | {key: json.dumps(value) for key, value in fields.items()}, migrated


def sort_parameter_names(names: Iterable[str]) -> Iterator[str]:
    """Yield dotted parameter names in the order of format 1's `model.parameters()`."""
    children = defaultdict[str, list[str]](list)
    for name in names:
        attribute, _, remainder = name.partition(".")
        children[attribute].append(remainder)
    for attribute in _sort_attributes(set(children)):
        if children[attribute] == [""]:
            yield attribute
        else:
            yield from (f"{attribute}.{name}" for name in sort_parameter_names(children[attribute]))


def _sort_attributes(attributes: set[str]) -> list[str]:
    if len(attributes) == 1:
        return list(attributes)
    if all(attribute.isdecimal() for attribute in attributes):
        return sorted(attributes, key=int)
    for order in _ATTRIBUTE_ORDERS:
        if attributes <= set(order):
            return sorted(attributes, key=order.index)
    raise ValueError(f"no module has the attributes {sorted(attributes)}")
