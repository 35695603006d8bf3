"""A constant-velocity Kalman filter in meters."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from utt_ros.boxes import Array
from utt_ros.tracking.clock import MIN_INTERVAL
from utt_ros.tracking.geometry.camera_geometry import PositionMeasurement

MEASUREMENT_TIMEOUT = 0.7  # seconds without a measurement, after which the filter restarts
MIN_VELOCITY_DURATION = 0.3  # seconds of measurements before a velocity is reported
INITIAL_SPEED_ERROR = {True: 2.0, False: 15.0}  # m/s, by `has_speed_limit`: a person, or a car or a ball
MIN_POSE_JUMP = 0.03  # meters at the object; a smaller odometry jump is lost in the measurement noise
PROCESS_NOISE = {True: 0.5, False: 4.0}  # m²/s³, by `is_fixed_frame`: a camera's own frame may accelerate
RANGE_GATE_SIGMAS = 4.0  # a measurement beyond this range error belongs to another surface
RESTART_SIGMAS = 8.0  # an error beyond this means that the frame itself jumped, as a map frame does
_IDENTITY, _VELOCITY_TERM = np.eye(6), np.eye(6, k=3)


class PositionKalmanFilter(NamedTuple):
    """Immutable, so tracklets can share an instance."""

    measurement: PositionMeasurement  # the last one accepted
    time: float  # of that measurement
    start_time: float
    state: Array  # position and velocity
    covariance: Array
    pose_rate: Array | None = None  # (4, 4) per second, between the last two measurements

    @classmethod
    def from_measurement(
        cls, measurement: PositionMeasurement, time: float, has_speed_limit: bool
    ) -> "PositionKalmanFilter":
        covariance = INITIAL_SPEED_ERROR[has_speed_limit] ** 2 * _IDENTITY
        covariance[:3, :3] = measurement.filter_covariance
        return cls(measurement, time, time, np.concatenate([measurement.point, np.zeros(3)]), covariance)

    @property
    def velocity(self) -> Array | None:
        """None outside the fixed frame, where the camera's rotation would appear as motion."""
        is_converged = self.time - self.start_time >= MIN_VELOCITY_DURATION
        return self.state[3:] if self.measurement.is_fixed_frame and is_converged else None

    def predict(self, time: float) -> tuple[Array, Array]:
        """Return the state and its covariance at `time` (seconds)."""
        elapsed = time - self.time
        transition = _IDENTITY + elapsed * _VELOCITY_TERM
        noise = np.kron([[elapsed**3 / 3, elapsed**2 / 2], [elapsed**2 / 2, elapsed]], _IDENTITY[:3, :3])
        noise *= PROCESS_NOISE[self.measurement.is_fixed_frame]
        return transition @ self.state, transition @ self.covariance @ transition.T + noise

    def update(
        self, measurement: PositionMeasurement, time: float, has_speed_limit: bool
    ) -> "PositionKalmanFilter":
        """Return the filter updated with `measurement`, or unchanged if that fails the range gate."""
        if (
            time - self.time > MEASUREMENT_TIMEOUT
            or measurement.is_fixed_frame != self.measurement.is_fixed_frame
            or measurement.timing_start > self.time
        ):
            return self.from_measurement(measurement, time, has_speed_limit)
        state, covariance = self.predict(time)
        pose_rate: Array | None = (measurement.pose - self.measurement.pose) / max(
            time - self.time, MIN_INTERVAL
        )
        if (corrected_state := self._correct_pose_jump(state, measurement, time)) is not None:
            state, pose_rate = corrected_state, self.pose_rate
        residual, ray = measurement.point - state[:3], measurement.point - measurement.camera
        range_variance = ray @ (covariance[:3, :3] + measurement.covariance) @ ray
        if (residual @ ray) ** 2 > RANGE_GATE_SIGMAS**2 * range_variance:
            return self if has_speed_limit else self.from_measurement(measurement, time, has_speed_limit)
        precision = np.linalg.inv(covariance[:3, :3] + measurement.filter_covariance)
        if residual @ precision @ residual > RESTART_SIGMAS**2:
            return self.from_measurement(measurement, time, has_speed_limit)
        gain = covariance[:, :3] @ precision
        state, covariance = state + gain @ residual, covariance - gain @ covariance[:3]
        return PositionKalmanFilter(measurement, time, self.start_time, state, covariance, pose_rate)

    def _correct_pose_jump(self, state: Array, measurement: PositionMeasurement, time: float) -> Array | None:
        """Return the predicted `state` moved with the odometry if that jumped, and otherwise None.

        A jump displaces the measured point along with the pose. A real acceleration of the camera does not.
        """
        if self.pose_rate is None or not measurement.is_fixed_frame:
            return None
        rotation = measurement.pose[:3, :3]
        pose_error = (measurement.pose - self.measurement.pose - self.pose_rate * (time - self.time))[:3]
        displacement = pose_error[:, :3] @ ((measurement.point - measurement.camera) @ rotation)
        displacement += pose_error[:, 3]
        residual = measurement.point - state[:3]
        if norm(displacement) < MIN_POSE_JUMP or norm(residual - displacement) >= norm(residual):
            return None
        return np.asarray(state + np.concatenate([displacement, pose_error[:, :3] @ (state[3:] @ rotation)]))
