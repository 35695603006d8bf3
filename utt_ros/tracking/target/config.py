"""Tuned values of target tracking. The weights of the evidence are fitted, not tuned: see `evidence.py`."""

from dataclasses import dataclass

from utt_ros.tracking.mot.box_filter import BoxKalmanFilter


@dataclass(frozen=True)
class SearchConfig:
    """Tuned values of the search in a crop."""

    initial_weight: float = 0.3  # fraction of the target model that the selected frame keeps, against drift
    learning_rate: float = 0.115  # fraction of the remainder that one update replaces
    update_interval: int = 3  # frames; consecutive frames are too similar to repay an update
    min_update_confidence: float = 0.5  # below it, an undetected box may be off the target
    distance_sigma: float = 1.2  # target sizes that the target moves in a frame
    shape_penalty: float = 0.3  # log score per unit of log change in width and height
    size_gain: float = 0.5  # fraction of the proposal's log size change that is applied
    crop_scale: float = 0.85  # of the training crop; resolution gains more than the lost range costs
    scan_interval: int = 12  # confident frames between two crops that look for an object's distractors
    sweep_step: float = 0.55  # crop sides between the crops that cover a frame


@dataclass(frozen=True)
class RecognitionConfig:
    """Tuned values of recognition by appearance alone, of a person who may not be present at all."""

    threshold: float = 0.9  # probability that accepts a track
    duration: float = 0.8  # seconds of one track over which the similarity is averaged
    gap_timeout: float = 0.3  # seconds unobserved, after which that average restarts


@dataclass(frozen=True)
class TargetConfig:
    """Tuned values of the target's state machine."""

    keep_threshold: float = 0.4  # probability that keeps a target at its predicted position
    unlinked_keep_threshold: float = 0.65  # the same among several tracks, once no continuity is left
    weak_continuity: float = 0.4  # below which the threshold rises from the former to the latter
    reacquire_threshold: float = 0.8  # probability that accepts any other candidate, and allows learning
    confirmation_duration: float = 0.5  # seconds above `reacquire_threshold`, before which nothing is learned
    ambiguous_threshold: float = 0.2  # probability from which a candidate is listed in the status
    same_object_iou: float = 0.5  # from which two boxes are on one object
    duplicate_iou: float = 0.3  # from which two candidates share their probability
    overlap_iou: float = 0.2  # from which two objects can be confused
    overlap_decay_time: float = 0.25  # seconds at an IoU of 1 in which continuity falls to 1/e
    log_height_sigma: float = 0.25  # of the height ratio of two people whose tracks can switch
    gap_decay_time: float = 0.3  # seconds unobserved in which continuity falls to 1/e
    recovery_time: float = 0.5  # seconds of confident frames in which continuity and similarity means adapt
    min_search_agreement: float = -0.5  # a response of 0.2; below it, the track may be on an occluder
    initial_similarity: float = 0.65  # expected of the target, until its own has been measured
    stranger_similarity: float = 0.3  # of an unknown person to the target; the floor of a distractor's
    smoothing_time: float = 0.25  # seconds; averages out single blurred or occluded crops
    gallery_capacity: int = 32  # embeddings; enough for every side of a person, near and far
    distractor_capacity: int = 96  # embeddings; several for each person in a busy scene
    gallery_period: float = 0.2  # seconds between embeddings; closer ones are redundant
    gallery_delay: float = 0.6  # seconds in which an identity switch can still discard an embedding
    distractor_period: float = 0.4  # seconds between embeddings of one known distractor
    distractor_timeout: float = 30.0  # seconds after which a distractor no longer counts against a candidate
    max_embedding_count: int = 3  # tracks per frame; bounds the descriptor's cost in a crowd
    recognition_timeout: float = 1.5  # seconds in which a selected box can be recognized as a person
    truncated_recognition_timeout: float = 4.5  # seconds, for a person selected too close to be detected
    recognition_similarity: float = 0.35  # between the selected crop and that person's
    propagation_confidence: float = 0.6  # scores and IoU from which the search replaces detection
    person_track_interval: float = 0.09  # seconds without a whole-frame pass, while a person is confident
    object_track_interval: float = 0.6  # the same while an object is followed, so that people keep their IDs
    recognition_track_interval: float = 0.25  # the same while an undetected selection may yet be a person
    saved: RecognitionConfig = RecognitionConfig()
    handover: RecognitionConfig = RecognitionConfig(duration=0.5)
    search: SearchConfig = SearchConfig()
    box_filter: BoxKalmanFilter = BoxKalmanFilter()
