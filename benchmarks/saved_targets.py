"""Save each person before the first occlusion of their scenes, and load them in a new process from there.

Each saved person is also searched for in everyone else's `relit` scene, where any match is an error. The
bystanders of their own source video do not count, because they may be that person.

The recognition threshold was chosen on scenes/val.
"""

import argparse
import multiprocessing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from utt_ros.boxes import compute_max_iou, from_xywh, to_xywh
from utt_ros.datasets import open_dataset
from utt_ros.datasets.sequence import Sequence
from utt_ros.evaluation.follow import MIN_CORRECT_IOU
from utt_ros.tracking import State, Tracker
from utt_ros.tracking.target.awaited_target import LoadedTarget
from utt_ros.tracking.target.saved_target import read_saved_target

OCCLUSION_TIME, MAX_DELAY, MIN_VISIBILITY = 3.7, 2.0, 0.3  # seconds, seconds, and a fraction


def save_person(tracker: Tracker, scene: Sequence, path: Path) -> None:
    tracker.reset()
    tracker.follow(box=to_xywh(scene.labels(0).boxes[0]).tolist())
    for index, image in enumerate(scene.frames(0, int(OCCLUSION_TIME * scene.fps))):
        tracker.update(image, index / scene.fps)
    tracker.save_target(path)


def find_person(scene_directory: Path, path: Path) -> tuple[float, bool]:
    """Return the seconds from the person's return to an acquisition, and whether it is of a stranger."""
    tracker, (scene,) = Tracker(), open_dataset(scene_directory)
    start_index = int(OCCLUSION_TIME * scene.fps)
    return_index = 1 + max(
        index
        for index in range(len(scene) - int(3 * scene.fps))
        if scene.labels(index).visibility.max(initial=0) < MIN_VISIBILITY
    )
    tracker.load_target(path)
    for index, image in enumerate(scene.frames(start_index), start_index):
        (track,) = tracker.update(image, index / scene.fps)
        if track.state == State.TRACKED:
            return (index - return_index) / scene.fps, compute_max_iou(
                from_xywh(track.box), scene.labels(index).boxes
            ) < MIN_CORRECT_IOU
    return np.inf, False


class MemoizedDescriptor:
    """A proxy of `Networks` that caches the part embeddings of the current image."""

    def __init__(self, tracker: Tracker) -> None:
        self._networks, self._image, self._embeddings = tracker.networks, None, {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._networks, name)

    def extract_part_embeddings(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, ...]:
        if image is not self._image:
            self._image, self._embeddings = image, {}
        for box in boxes:
            if box.tobytes() not in self._embeddings:
                self._embeddings[box.tobytes()] = self._networks.extract_part_embeddings(image, box[None])
        return tuple(
            map(np.concatenate, zip(*(self._embeddings[box.tobytes()] for box in boxes), strict=True))
        )


def find_strangers(tracker: Tracker, scene: Sequence, paths: list[Path]) -> set[str]:
    """Return the saved people who are matched with someone in `scene`. One pass serves all of them."""
    context = tracker._pipeline.target_context._replace(networks=MemoizedDescriptor(tracker))
    targets = {path.stem: LoadedTarget(context, read_saved_target(path).crops) for path in paths}
    names = set()
    tracker.reset()
    for index, image in enumerate(scene.frames()):
        tracker.update(image, index / scene.fps)
        snapshot, _ = tracker._pipeline.commands._get_located_rows()
        for name, target in targets.items():
            if (successor := target.update(snapshot.frame, snapshot.tracks, np.inf)) is not target:
                is_own_video = name.rpartition("-")[0] in scene.name
                if not is_own_video or compute_max_iou(successor.box, scene.labels(index).boxes) >= 0.5:
                    names.add(name)
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, help="a directory of relit-NAME and strangers-NAME scenes")
    scenes, tracker = {scene.name: scene for scene in open_dataset(parser.parse_args().scenes)}, Tracker()
    pool = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with pool, TemporaryDirectory() as directory:
        paths = [Path(directory, name.removeprefix("relit-")) for name in scenes if name.startswith("relit-")]
        results = []
        for path in paths:
            save_person(tracker, scenes[f"relit-{path.name}"], path)  # both scenes start with the same frames
            for scene in (scenes[f"{prefix}-{path.name}"] for prefix in ("relit", "strangers")):
                results.append(pool.apply(find_person, (scene.directory, path)))
                print(
                    "{}: acquired after {:.1f} s; a stranger: {}".format(scene.name, *results[-1]), flush=True
                )
        found_count = sum(delay <= MAX_DELAY and not is_stranger for delay, is_stranger in results)
        print(f"found within {MAX_DELAY:g} s: {found_count} of {len(results)}")
        print(f"strangers acquired: {sum(is_stranger for _, is_stranger in results)}")
        for path in paths:
            names = find_strangers(
                tracker,
                scenes[f"relit-{path.name}"],
                [other_path for other_path in paths if other_path != path],
            )
            print(
                f"relit-{path.name}: matched {sorted(names)}, of {len(paths) - 1} others",
                flush=True,
            )


if __name__ == "__main__":
    main()
