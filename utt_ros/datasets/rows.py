"""Read and format MOTChallenge tables: labels, detections and tracker output."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from utt_ros.boxes import Array, get_size, to_xywh
from utt_ros.datasets.table import BOX_COLUMNS, MISSING_VALUE, Table, read_table

MOT_ORIGIN = 1  # MOTChallenge counts pixels from 1


@dataclass(frozen=True)
class Rows:
    """One row for each box in each frame."""

    frames: Array  # (N,) counted from 1
    ids: Array  # (N,)
    boxes: Array  # (N, 4) corners
    scores: Array  # (N,)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Array) -> "Rows":
        return Rows(self.frames[rows], self.ids[rows], self.boxes[rows], self.scores[rows])

    def group_by_frame(self) -> dict[int, "Rows"]:
        """Return the rows of each non-empty frame, in frame order."""
        order = np.argsort(self.frames, kind="stable")
        frame_numbers, start_indices = np.unique(self.frames[order], return_index=True)
        index_groups = np.split(order, start_indices[1:])
        return {
            int(frame_number): self[row_indices]
            for frame_number, row_indices in zip(frame_numbers, index_groups, strict=False)
        }


def read_rows(path: Path, *, origin: int = 0) -> tuple[Rows, Table]:
    """Read `frame,id,x,y,w,h[,score,...]`. The table also has the other columns and line numbers."""
    table = read_table(path, ("frame", "id", *BOX_COLUMNS), ("score", "class", "visibility", "tenth"))
    rows = Rows(
        table.get_integers("frame", 1),
        table.get_integers("id"),
        table.get_boxes(origin),
        table.get_column("score", 1),
    )
    table.reject_rows((get_size(rows.boxes) < 0).any(axis=1), "the box's width or height is negative")
    return rows, table


def read_tracks(path: Path, frame_count: int, *, origin: int = 0) -> tuple[Rows, Table]:
    """Read rows, and reject a frame number above `frame_count` or a duplicate ID within a frame."""
    rows, table = read_rows(path, origin=origin)
    table.reject_rows(
        rows.frames > frame_count, f"frame must be at most {frame_count}, the sequence's length"
    )
    is_duplicate = np.ones(len(rows), bool)
    is_duplicate[np.unique((rows.frames << 32) + rows.ids, return_index=True)[1]] = False
    table.reject_rows(is_duplicate, "id is a duplicate within this frame")
    return rows, table


def format_rows(rows: Rows, *, origin: int = 0) -> str:
    """Format `rows` as lines of `frame,id,x,y,w,h,score,-1,-1,-1`."""
    columns = zip(rows.frames, rows.ids, to_xywh(rows.boxes + origin), rows.scores, strict=True)
    return "".join(format_row(*row) for row in columns)


def format_row(
    frame: int, track_id: int, box: Iterable[float], score: float, class_id: int = MISSING_VALUE
) -> str:
    """Format one MOTChallenge line. `box` is `x, y, w, h`."""
    return f"{frame},{track_id},{','.join(f'{value:.2f}' for value in box)},{score:.4f},{class_id},-1,-1\n"
