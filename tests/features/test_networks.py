"""Pretrained networks. Two tests download the real models; the others use small random ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import alenv
from alenv import AlenvError
from alenv.features import networks, siglip
from alenv.features.cache import open_patch_cache
from alenv.features.extractors import Extractor
from alenv.media.images import FramePixels
from alenv.media.source import DecodedFrame
from tests.fixtures.tasks import make_frame, write_drive

pytestmark = pytest.mark.slow
SMALL_CONFIG = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 32,
}
IMAGENET_NORMALIZATION = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
FRAME = make_frame(0)[0]


@pytest.fixture(autouse=True)
def torch(working_directory, monkeypatch):
    monkeypatch.setenv("ALENV_DATA", str(working_directory / "home"))
    return pytest.importorskip("torch")


@pytest.fixture
def create_network(torch):
    """A function that saves a small random network in the directory `model` and returns it."""
    transformers = pytest.importorskip("transformers")

    def save_network(backbone, seed=0):
        torch.manual_seed(seed)
        config = transformers.AutoConfig.for_model(backbone, patch_size=16, **SMALL_CONFIG)
        network = transformers.AutoModel.from_config(config).eval()
        network.save_pretrained("model")
        return network

    return save_network


def compute_features(model="model"):
    cache = open_patch_cache(Extractor.from_name("dinov2", model=model), (96, 64))
    return cache.ensure_entries([DecodedFrame("0", FramePixels(FRAME))])[0]


@pytest.mark.parametrize(
    ("backbone", "prefix_token_count", "normalization", "options"),
    [
        ("dinov2", 1, IMAGENET_NORMALIZATION, {}),
        ("dinov2_with_registers", 5, IMAGENET_NORMALIZATION, {}),
        ("vit", 1, (0.5, 0.5), {"interpolate_pos_encoding": True}),
    ],
)
def test_patch_features_equal_the_backbone_tokens(
    torch, create_network, backbone, prefix_token_count, normalization, options
):
    pixels = torch.tensor((FRAME / 255 - normalization[0]) / normalization[1]).float()
    tokens = create_network(backbone)(pixels.permute(2, 0, 1)[None], **options).last_hidden_state
    assert compute_features().dtype == np.float16
    assert compute_features() == pytest.approx(
        tokens[0, prefix_token_count:].detach().numpy(), abs=2e-3
    )


def test_batched_features_equal_those_of_single_frames(create_network):
    create_network("dinov2")
    extractor = Extractor.from_name("dinov2", device="cpu", model="model")
    frames = [FramePixels(make_frame(index)[0]) for index in range(3)]
    for frame, views in zip(frames, extractor.extract_batch_views(frames), strict=True):
        expected = extractor.extract_frame_views(frame)["dinov2"]
        assert views["dinov2"] == pytest.approx(expected, abs=2e-3)


def test_fingerprint_and_cache_depend_on_the_weights_not_the_directory(create_network):
    create_network("dinov2")
    settings, before = Extractor.from_name("dinov2", model="model").settings, compute_features()
    shutil.copytree("model", "copy")
    assert Extractor.from_name("dinov2", model="copy").settings == settings
    create_network("dinov2", seed=1)
    assert Extractor.from_name("dinov2", model="model").settings != settings
    assert abs(compute_features() - before).max() > 0.1


@pytest.mark.parametrize(
    ("change", "reported_value"),
    [({"num_hidden_layers": 2}, " 18 "), ({"model_type": "resnet"}, "resnet")],
)
def test_incomplete_or_unsupported_model_is_rejected(create_network, change, reported_value):
    create_network("dinov2")
    config = Path("model/config.json")
    stored_config = {
        k: v for k, v in json.loads(config.read_text()).items() if not k.startswith("out_")
    }
    config.write_text(json.dumps(stored_config | change))
    with pytest.raises(AlenvError, match=reported_value):
        compute_features()


def test_corrupt_or_missing_weights_are_rejected(create_network):
    create_network("dinov2")
    Path("model/model.safetensors").write_bytes(b"version https://git-lfs.github.com/spec/v1")
    with pytest.raises(AlenvError):
        compute_features()
    Path("model/model.safetensors").unlink()
    with pytest.raises(AlenvError):
        compute_features()


def test_default_weights_have_the_same_fingerprint_in_any_directory():
    networks.load_network(networks.resolve_model_directory(networks.DINOV2), "cpu").save_pretrained(
        "model"
    )
    assert Extractor.from_name("dinov2", model="model").settings == {
        "extractor": "Dinov2",
        "model": "facebook/dinov2-small",
    }


def test_siglip_embeddings_equal_the_model_output_and_locate_the_object(torch):
    image = Image.new("RGB", (224, 224), "white")
    ImageDraw.Draw(image).ellipse((144, 16, 208, 80), "red")
    embeddings = siglip.embed_frames(
        [DecodedFrame("0", FramePixels(np.asarray(image)))], (224, 224)
    )
    frames, patches = siglip.compute_matches(embeddings, ["red circle"], (7, 14))
    assert frames[0] > siglip.compute_matches(embeddings, ["blue square"], (7, 14))[0][0]
    patches = patches.reshape(7, 14)
    assert patches[1, 9:13].mean() > patches[4:, :7].mean()

    vision = siglip._load_siglip("cpu").vision_model
    output = vision(torch.tensor(np.asarray(image) / 127.5 - 1).float().permute(2, 0, 1)[None])
    pooled_tokens = vision.head(output.last_hidden_state[0][:, None])
    expected = torch.nn.functional.normalize(torch.cat([output.pooler_output, pooled_tokens]))
    assert embeddings[0] == pytest.approx(expected.numpy(), abs=5e-4)


@pytest.mark.parametrize("tokens_per_side", [4, 17])
@pytest.mark.parametrize("activation", ["gelu", "gelu_pytorch_tanh", "relu"])
def test_onednn_output_equals_transformers(torch, activation, tokens_per_side):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    transformers = pytest.importorskip("transformers")
    from alenv.features import onednn

    torch.manual_seed(0)
    # Weights this large make the attention non-uniform, and distinguish the GELU approximations.
    settings = SMALL_CONFIG | {"patch_size": 16, "hidden_act": activation, "initializer_range": 0.3}
    network = transformers.Dinov2Model(transformers.Dinov2Config(**settings))
    network.eval().requires_grad_(False)
    pixels = torch.randn(2, 3, 16 * tokens_per_side, 16 * tokens_per_side)
    expected = network(pixels).last_hidden_state.numpy()
    onednn.apply_onednn(network)
    assert network(pixels).last_hidden_state.numpy() == pytest.approx(expected, abs=3e-5)


def test_dinov2_extracts_one_token_per_patch_and_per_cell(cli):
    pytest.importorskip("transformers")
    write_drive()
    command = "prepare masks --name deep --images images --masks masks --obstacle 5"
    cli(*command.split(), "--features", "dinov2")
    task = alenv.load_task("deep-dinov2")
    assert (task.pool_features.shape, task.learner) == ((8, 24, 384), ("wide", {}))
    assert alenv.evaluate("manual", task, 1, 3).score.iloc[-1] > 0.95
    scenes = [make_frame(0)[0], make_frame(0)[0].copy()]
    scenes[1][:32, :32] = 0
    extractor = Extractor.from_name("dinov2")
    original, occluded = (extractor.extract_scene_cells(scene, (2, 3)) for scene in scenes)
    assert original[1:] == pytest.approx(occluded[1:], abs=1e-3)
    assert abs(original[0] - occluded[0]).max() > 0.5
