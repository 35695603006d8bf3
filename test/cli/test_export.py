import numpy as np
import pytest
import video_fixtures
from runtime import fake_tensorrt

from utt_ros.cli.main import main
from utt_ros.model.files import DETR, fetch_pretrained_model
from utt_ros.runtime.backends.openvino.backend import OpenVinoBackend


def test_track_builds_no_engine_after_export(monkeypatch, tmp_path, capsys, caplog):
    library = fake_tensorrt.install_fake(monkeypatch, tmp_path)
    assert main(["export", "--size", "640x480", "--detector", "none"]) == 0
    assert capsys.readouterr().out.startswith("640x480 is ready for tensorrt")
    assert (
        caplog.text.count("is ready after") == len(library.built) == len(list(tmp_path.glob("graphs/*"))) == 5
    )
    assert "Engine 5 of 5" in caplog.text

    library.built.clear()
    video = video_fixtures.write_images(tmp_path / "frames", 2)
    for selection in ([], ["--select", "10,10,20,20"]):
        assert main(["track", str(video), "--detector", "none", *selection]) == 0
    assert library.built == []


def test_export_compiles_detector_for_both_default_aspect_ratios(monkeypatch, capsys):
    graphs, compile_graph = [], OpenVinoBackend.compile_graph

    def record_and_compile(backend, graph):
        graphs.append(graph)
        if graph.width / graph.height < 1.5:
            return compile_graph(backend, graph)
        # The other tests share the 4:3 graphs, but none has 16:9 images. This stub detects nothing.
        return lambda *_: [None, np.zeros((0, 91), np.float32), np.zeros((0, 4), np.float32)]

    monkeypatch.setattr(OpenVinoBackend, "compile_graph", record_and_compile)
    assert main(["export", "--backend", "openvino"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 2
    aspect_ratios = [
        round(graph.width / graph.height, 1)
        for graph in graphs
        if graph.source == fetch_pretrained_model(DETR)
    ]
    assert aspect_ratios == [1.3, 1.6]  # of a key frame, padded to multiples of 32


@pytest.mark.parametrize("size", ["640", "640x", "4x480", "640x9000", "640x480x3", "wide"])
def test_export_invalid_size_prints_one_line(size, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["export", "--size", size])
    (line,) = capsys.readouterr().err.splitlines()
    assert repr(size) in line


@pytest.mark.parametrize("flag", ["--sise", "--Size", "--sizes=640x480"])
def test_misspelled_flag_gets_suggestion(flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["export", flag, "640x480"])
    assert "did you mean --size?" in capsys.readouterr().err


def test_export_rejects_backend_without_cache(capsys):
    assert main(["export", "--backend", "torch"]) == 1
    assert "nothing to build" in capsys.readouterr().err
