"""Small ONNX files in the layouts that exporters write, and cards that do not fit them.

Each network scores a class by its band, so a painted scene must come back as it was painted.
"""

import json

import numpy as np
import onnx
import onnx.parser
import pytest

import geoinfer as package
from toys import PLAIN, painted, read_map, write_scene

POOLED = "p = GlobalAveragePool(x) "
MEANS = POOLED + "y = Flatten(p)"
FIRST_BAND = "i = Constant<value=int64 {0}>() b = Gather<axis=1>(x, i) "
PAINTING = np.kron(np.random.default_rng(0).integers(1, 4, (3, 4)), np.ones((48, 48), int))[:140, :170]
# What a network gets: 2 in the band of the class, and -0.5 in the others.
STATISTICS = {"mean": 0.1, "std": 0.1}


def constant(name, *values):
    return f"{name} = Constant<value=int64[{len(values)}] {{{', '.join(map(str, values))}}}>() "


@pytest.fixture
def plain(tmp_path):
    def write(nodes=MEANS, takes="float[N,3,16,16] x", gives="float[] y", opset=17):
        text = f'<ir_version: 8, opset_import: ["": {opset}]> net ({takes}) => ({gives}) {{ {nodes} }}'
        onnx.save(onnx.parser.parse_model(text), tmp_path / "plain.onnx")
        return tmp_path / "plain.onnx"

    return write


@pytest.fixture
def refused(geoinfer, tmp_path):
    def run(source, *options):
        message = geoinfer("export", source, "-o", tmp_path / "m.onnx", *options, status=1).stderr
        assert not (tmp_path / "m.onnx").exists()
        return message

    return run


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "scene.tif", painted(PAINTING))


def away_from_edges(classes):
    return classes[24::48, 24::48]


@pytest.mark.parametrize(
    ("nodes", "takes", "card"),
    [
        (MEANS, "float[N,3,H,W] x", {"window": 16}),
        ("y = GlobalAveragePool(x)", "float[1,3,16,16] x", {}),
        (POOLED + constant("s", 5, 3) + "y = Reshape(p, s)", "float[5,3,16,16] x", {}),
        # Its batch cannot be freed.
        (POOLED + constant("a", 0) + "q = Squeeze(p, a) y = Unsqueeze(q, a)", "float[1,3,16,16] x", {}),
        ("m = ReduceMean<axes=[1,2], keepdims=0>(x) y = Softmax(m)", "float[N,16,16,3] x", {}),
        ("y = Softmax<axis=1>(x)", "float[1,3,64,64] x", {"kind": "dense"}),
        ("y = Identity(x)", "float[N,H,W,3] x", {"kind": "dense"}),
        ("y = AveragePool<kernel_shape=[4,4], strides=[4,4]>(x)", "float[N,3,H,W] x", {"kind": "dense"}),
        (
            "y = AveragePool<kernel_shape=[8,8], strides=[2,2]>(x)",
            "float[N,3,H,W] x",
            {"kind": "dense", "halo": 3},
        ),
        # Its size cannot be freed.
        (
            constant("s", 1, 3, 32, 32)
            + "p = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x) y = Reshape(p, s)",
            "float[1,3,64,64] x",
            {"kind": "dense", "halo": 8},
        ),
    ],
)
def test_a_layout_gives_the_painted_classes_and_their_confidence(
    geoinfer, plain, card_file, mapped, scene, tmp_path, nodes, takes, card
):
    geoinfer(
        "export", plain(nodes, takes), "--card", card_file(**STATISTICS, **card), "-o", tmp_path / "m.onnx"
    )
    found = mapped(scene, tmp_path / "m.onnx", "--confidence", *PLAIN)
    assert (away_from_edges(found) == away_from_edges(PAINTING)).all()
    assert (found == PAINTING).mean() > 0.95
    # exp(2) / (exp(2) + 2 exp(-0.5))
    assert (away_from_edges(read_map(tmp_path / "map.confidence.tif")) == 86).all()
    assert (mapped(scene, tmp_path / "m.onnx", "--tile-size", 37, *PLAIN) == found).all()


def test_one_sigmoid_output_is_two_classes(plain, card_file, mapped, scene, tmp_path):
    card = card_file(kind="dense", classes=["other", "red"], bands=["b4", "B3", "B02"], **STATISTICS)
    package.export(plain(FIRST_BAND + "y = Sigmoid(b)", "float[N,3,H,W] x"), tmp_path / "m.onnx", card=card)
    assert (mapped(scene, tmp_path / "m.onnx", *PLAIN) == np.where(PAINTING == 1, 2, 1)).all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_card_as_windows_saves_it(geoinfer, plain, card_file, tmp_path, encoding):
    fields = json.loads(card_file(classes=["forêt", "eau", "bâti"]).read_text())
    card_file().write_text(json.dumps(fields, ensure_ascii=False, indent=2), encoding, newline="\r\n")
    result = geoinfer(
        "export", plain(), "--card", tmp_path / "card.json", "-o", tmp_path / "m.onnx", "--json"
    )
    assert result.json["card"]["classes"][0]["name"] == "forêt"


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        ({"bands": ["B04", "B03"]}, "it takes 3 bands, and the card lists 2"),
        ({"classes": ["land", "water"]}, "it scores 3 classes, and the card lists 2"),
        ({"window": 64}, 'it takes images of 16 px, and the "window" is 64'),
        ({"kind": "dense"}, 'its "kind" is "window"'),
        ({"stride": 5}, "a multiple of its stride"),
        ({"version": 2, "tiles": "hexagons"}, "a card of version 2; this geoinfer reads up to 1. Upgrade"),
        ({"mean": [0.1, 0.1]}, "mean has 2 numbers for 3 bands"),
        ({"mean": [1353, 1117, 1041]}, "divide mean and std by 10000"),
        ({"std": 0}, "std.0: Input should be greater than 0"),
        ({"stdev": 0.1}, "stdev: no such field"),
    ],
)
def test_a_card_that_is_wrong_or_contradicts_its_graph(refused, plain, card_file, card, cause):
    message = refused(plain(), "--card", card_file(**card))
    assert cause in message and "card.json" in message


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        ({"nodes": "y = Identity(x)"}, 'its "kind" is "dense"'),
        ({"takes": "float[N,3,H,W] x"}, 'must give the "window"'),
        ({"takes": "float[N,3] x"}, "its input has 2 axes"),
        ({"takes": "float[N,3,16,16] x, float[N] date"}, "takes 2 inputs (x, date)"),
        ({"nodes": "y = ArgMax<axis=1>(x)", "gives": "int64[] y"}, "before any argmax"),
        ({"nodes": "y = Unheard(x)"}, "ONNX Runtime cannot load"),
        ({"nodes": MEANS.replace("y =", "f =") + " y = Log(f)"}, "its scores are numbers"),
    ],
)
def test_a_graph_that_cannot_be_used(refused, plain, card_file, network, cause):
    assert cause in refused(plain(**network), "--card", card_file(mean=0.3))


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 weights from torch.save", b'{"kind": "window"}'])
def test_a_file_that_is_not_onnx(refused, card_file, tmp_path, content):
    (tmp_path / "net.onnx").write_bytes(content)
    assert "net.onnx is not an ONNX model" in refused(tmp_path / "net.onnx", "--card", card_file())


def test_a_card_that_is_missing_or_not_wanted(refused, plain, card_file, tmp_path):
    assert "--card CARD.json" in refused(plain())
    assert "already has a card" in refused("sentinel2", "--card", card_file())
    assert "Cannot read the card" in refused(plain(), "--card", tmp_path / "none.json")
    card_file().write_text('{"kind": "window",}')
    assert "line 1 column" in refused(plain(), "--card", tmp_path / "card.json")


@pytest.mark.parametrize("location", ["../weights.bin", "absolute", "link.bin", "missing.bin"])
def test_weights_are_read_only_from_the_models_folder(
    geoinfer, refused, plain, card_file, tmp_path, location
):
    graph, folder = onnx.load(plain(POOLED + "f = Flatten(p) y = Mul(f, gains)")), tmp_path / "download"
    folder.mkdir()
    np.ones(3, np.float32).tofile(tmp_path / "weights.bin")
    (folder / "link.bin").symlink_to(tmp_path / "weights.bin")
    gains = graph.graph.initializer.add(name="gains", dims=[3], data_type=1, data_location=1)
    gains.external_data.add(key="location", value=location.replace("absolute", str(tmp_path / "weights.bin")))
    (folder / "net.onnx").write_bytes(graph.SerializeToString())
    assert "in the model's folder" in refused(folder / "net.onnx", "--card", card_file())
    assert "--card CARD.json" in geoinfer("info", folder / "net.onnx", status=1).stderr


def convolutions(*gains_and_biases):
    """1 x 1 layers that keep the bands apart."""
    nodes = ""
    for number, (gain, bias) in enumerate(gains_and_biases):
        weights, source = ", ".join(map(str, gain * np.eye(3).ravel())), f"c{number - 1}" if number else "x"
        nodes += f"w{number} = Constant<value=float[3,3,1,1] {{{weights}}}>() "
        nodes += f"b{number} = Constant<value=float[3] {{{bias}, {bias}, {bias}}}>() "
        nodes += f"c{number} = Conv({source}, w{number}, b{number}) "
    return nodes + f"y = Identity(c{number})"


def test_layers_that_int8_would_spoil_stay_in_float(geoinfer, plain, card_file, mapped, scene, tmp_path):
    source = plain(convolutions((1, 0), (1, 0), (1, 1000)), "float[1,3,H,W] x")
    options = ["--card", card_file(kind="dense"), "--precision", "int8", "--calibrate", scene, *PLAIN]
    assert geoinfer("export", source, "-o", tmp_path / "m.onnx", *options, "--json").json["float_layers"] == 2
    assert (mapped(scene, tmp_path / "m.onnx", *PLAIN) == PAINTING).all()


def test_a_model_that_int8_spoils_is_not_written(refused, plain, card_file, scene):
    source = plain(convolutions((1, 1000), (1, 0), (1, 0)), "float[1,3,H,W] x")
    options = ["--card", card_file(kind="dense"), "--precision", "int8"]
    assert "Give a scene with --calibrate" in refused(source, *options)
    message = refused(source, *options, "--calibrate", scene, *PLAIN)
    assert "99.0% are needed, so nothing was written" in message and "--precision fp16" in message
