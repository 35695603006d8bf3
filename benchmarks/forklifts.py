"""Write the COCO label files of the forklift example in docs/training.md. The images are not copied.

The images are Roboflow's Forklift set, version 5 (CC BY 4.0), from data/forklift_data of GitHub's
AkkapakaManikanta/yolov5_forklift. Its training split is 295 photographs, each in three random orientations.
Its other 126 photographs, with 139 forklifts, are held out, and so is every twentieth background image.

    ./run python benchmarks/forklifts.py forklift_data $UTT_DATA/stills/images forklifts
    ./run utt train config/train/classes.yaml --data forklifts --out runs/forklift \\
        --set 'background_data=[background]'
    ./run utt eval forklifts/held_out --task detect --model runs/forklift --classes forklift \\
        --detector none --backend torch
"""

import argparse
from pathlib import Path

import numpy as np

from utt_ros.datasets.coco_writer import CocoImage, write_coco
from utt_ros.io.image_files import list_images, read_image
from utt_ros.training.pair_sampler import is_held_out

HOLD_OUT_EVERY = 20  # of the background images


def read_images(directory: Path, label_directory: Path | None = None) -> list[CocoImage]:
    """Return the images in `directory`, with the forklifts (class 0) of their YOLO label files."""
    images = []
    for path in (directory.resolve() / name for name in list_images(directory)):
        height, width = read_image(path).shape[:2]
        values = (label_directory / f"{path.stem}.txt").read_text().split() if label_directory else []
        objects = [
            ("forklift", ((x - w / 2) * width, (y - h / 2) * height, w * width, h * height))
            for class_id, x, y, w, h in np.array(values, float).reshape(-1, 5)
            if class_id == 0
        ]
        images.append(CocoImage(str(path), width, height, objects))
    return images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("forklifts", type=Path, help="the directory that holds images/ and labels/")
    parser.add_argument("background", type=Path, help="a directory of images with no forklift")
    parser.add_argument("output_directory", type=Path)
    args = parser.parse_args()
    train_images, val_images, test_images = (
        read_images(args.forklifts / "images" / split, args.forklifts / "labels" / split)
        for split in ("train", "val", "test")
    )
    splits = {"train": train_images, "background": [], "held_out": val_images + test_images}
    for index, image in enumerate(read_images(args.background)):
        splits["held_out" if is_held_out(index, HOLD_OUT_EVERY) else "background"].append(image)
    for name, images in splits.items():
        write_coco(args.output_directory / name / "annotations.json", images, ["forklift"], name)


if __name__ == "__main__":
    main()
