"""The 3D state of one track."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from utt_ros.tracking.geometry.camera_geometry import PositionMeasurement
from utt_ros.tracking.geometry.gating import NO_FIX
from utt_ros.tracking.geometry.ground_range import HeightPosterior
from utt_ros.tracking.geometry.heading import HeadingState
from utt_ros.tracking.geometry.position_filter import MEASUREMENT_TIMEOUT, PositionKalmanFilter


@dataclass(frozen=True, eq=False)
class PositionState:
    """Immutable, so tracklets and snapshots can share an instance."""

    first_fix: Any = field(default_factory=lambda: NO_FIX)  # of the tracklet
    last_fix: Any = field(default_factory=lambda: NO_FIX)  # of the track
    kalman_filter: PositionKalmanFilter | None = None
    measurement: PositionMeasurement | None = None  # the last one accepted
    time: float = -np.inf  # of that measurement
    heading: HeadingState = HeadingState()
    height_posterior: HeightPosterior = HeightPosterior()
    is_picture: bool = False  # the last depth showed a flat figure, such as a poster

    def update(
        self, measurement: PositionMeasurement | None, fix: Any, time: float, *, has_speed_limit: bool
    ) -> "PositionState":
        """Return the position state updated with `measurement` at `time` (seconds)."""
        if measurement is None:
            return self
        kalman_filter = self.kalman_filter
        if kalman_filter is None:
            kalman_filter = PositionKalmanFilter.from_measurement(measurement, time, has_speed_limit)
        elif (  # a fixed-frame filter skips the frames that lack a pose, until it times out
            measurement.is_fixed_frame
            or not kalman_filter.measurement.is_fixed_frame
            or time - kalman_filter.time > MEASUREMENT_TIMEOUT
        ):
            kalman_filter = kalman_filter.update(measurement, time, has_speed_limit)
            if kalman_filter.time < time:
                return self
        has_fix = has_speed_limit and not np.isnan(fix["time"])
        first_fix = fix if has_fix and np.isnan(self.first_fix["time"]) else self.first_fix
        heading = self.heading
        if measurement.is_fixed_frame:
            covariance = kalman_filter.covariance[3:, 3:]
            heading = heading.update(kalman_filter.velocity, covariance, measurement.up, time)
        return replace(
            self,
            first_fix=first_fix,
            last_fix=fix if has_fix else self.last_fix,
            kalman_filter=kalman_filter,
            measurement=measurement,
            time=time,
            heading=heading,
        )

    def get_range(self, time: float) -> float:
        """Return the last distance from the camera in meters, or NaN if it has timed out."""
        if self.measurement is None or time - self.time > MEASUREMENT_TIMEOUT:
            return np.nan
        return float(np.linalg.norm(self.measurement.point - self.measurement.camera))

    def get_track_fields(self, time: float, *, is_fixed_frame: bool, extrapolate: bool) -> dict[str, Any]:
        """Return the metric fields of a `Track`, where they are known."""
        kalman_filter = self.kalman_filter
        if kalman_filter and kalman_filter.measurement.is_fixed_frame != is_fixed_frame:
            kalman_filter = None
        if self.measurement is not None and self.time == time:
            measurement = self.measurement
            position, covariance = measurement.point, measurement.covariance
        elif extrapolate and kalman_filter and time - kalman_filter.time <= MEASUREMENT_TIMEOUT:
            state, state_covariance = kalman_filter.predict(time)
            measurement = kalman_filter.measurement
            position = measurement.point + state[:3] - kalman_filter.state[:3]
            covariance = measurement.covariance + state_covariance[:3, :3]
        else:
            return {}
        arrays = {"position": position, "position_covariance": covariance, "size": measurement.size}
        fields: dict[str, Any] = {"distance": float(np.linalg.norm(position - measurement.camera))}
        if kalman_filter and kalman_filter.velocity is not None:
            arrays["velocity"] = kalman_filter.velocity
            fields["motion"] = self.heading.create_motion(kalman_filter.covariance[3:, 3:], time)
        return fields | {name: tuple(array.ravel().tolist()) for name, array in arrays.items()}


NO_POSITION = PositionState()
