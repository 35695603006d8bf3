import cv2
import layouts
import pytest
import torch


@pytest.fixture(scope="session")
def dataset_root(sample_data, tmp_path_factory):
    """Write the six public layouts where paper.yaml expects them, and person crops in `market`."""
    root = tmp_path_factory.mktemp("datasets")
    layouts.write_all_layouts(sample_data, root)
    crop_directory, sequence = root / "market/bounding_box_train", layouts.open_mot_sequence(sample_data)
    crop_directory.mkdir(parents=True)
    for index, image in enumerate(sequence.frames(0, 3)):
        labels = sequence.labels(index)
        visible_labels = labels[~labels.ignored & (labels.visibility > 0.5)]
        for person_id, (x0, y0, x1, y1) in zip(
            visible_labels.ids, visible_labels.boxes.astype(int), strict=True
        ):
            cv2.imwrite(str(crop_directory / f"{person_id:04d}_c1s1_{index}.jpg"), image[y0:y1, x0:x1])
    return root


@pytest.fixture(autouse=True)
def disable_cuda(monkeypatch):
    """Force training onto the CPU, the only device on which a run is bitwise reproducible."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
