"""Checks of the model, its cached engines, and each back end's agreement with PyTorch."""

from collections.abc import Iterator

import numpy as np

from utt_ros.doctor.finding import Finding, Status, catch_errors
from utt_ros.model.files import read_config, resolve_weights_path
from utt_ros.runtime.backends.selection import list_available_backends, select_backend
from utt_ros.runtime.graph import Backend, Graph
from utt_ros.runtime.networks import create_descriptor_graph
from utt_ros.tracking import Options, Tracker


def check_networks(options: Options, image_size: tuple[int, int]) -> Iterator[Finding]:
    """Load the networks as the node does, track one frame of `image_size`, and compare the back ends."""
    width, height = image_size
    tracker = Tracker(options, live=True)
    backend = tracker.networks.backend
    try:
        tracker.update(np.zeros((height, width, 3), np.uint8), 0.0)
        tracker.close()
        yield Finding("Tracker", Status.OK, f"model {options.model} tracked a frame on {backend.name}")
        remedy = f"run `utt export --size {width}x{height}`"
        yield from catch_errors(_check_engines(backend, remedy), "Engines", remedy, Status.WARN)
    finally:
        backend.close()
    selected_name = backend.name
    del tracker, backend  # a Jetson may not have the memory for two sets of networks
    for name in list_available_backends():
        status = Status.FAIL if name == selected_name else Status.WARN
        remedy = "set `backend` to one that passes, and report this output"
        yield from catch_errors(
            _check_parity(options, name, status, remedy), f"Parity {name}", remedy, status
        )


def _check_engines(backend: Backend, remedy: str) -> Iterator[Finding]:
    if backend.name != "tensorrt":
        yield Finding("Engines", Status.SKIP, f"backend {backend.name} uses none")
    elif missing_count := backend.get_pending_build_count():
        yield Finding(
            "Engines",
            Status.WARN,
            f"{missing_count} not cached; their graphs run on cuda until they are built",
            remedy,
        )
    else:
        backend.wait_for_builds()
        yield Finding("Engines", Status.OK, "all are cached")


def _check_parity(options: Options, name: str, failure_status: Status, remedy: str) -> Iterator[Finding]:
    from utt_ros.runtime.graph_modules import GraphModuleFactory
    from utt_ros.runtime.parity_check import ParityCheck

    weights_path, modules = resolve_weights_path(options.model), GraphModuleFactory()
    size, backend = read_config(weights_path).crop_size, select_backend(name, live=True)
    # OpenVINO runs the tracker's backbone in int8, which synthetic input cannot check.
    graphs = create_descriptor_graph(weights_path), Graph("search", weights_path, size, size)
    details, has_passed = [], True
    try:
        for graph in graphs:
            runner = backend.compile_graph(graph)
            if backend.get_pending_build_count():
                yield Finding(f"Parity {name}", Status.SKIP, "its engines are not cached")
                return
            check = ParityCheck(graph, *modules.create_module(graph))
            error = check.compute_error(runner)
            details.append(f"`{graph.name}` differs by {error:.2%} (tolerance {check.tolerance:.0%})")
            has_passed &= error <= check.tolerance
    finally:
        backend.close()
    status = Status.OK if has_passed else failure_status
    yield Finding(f"Parity {name}", status, "; ".join(details), "" if has_passed else remedy)
