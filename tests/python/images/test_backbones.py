"""Pretrained backbones: their arithmetic, where they are found, and what is refused."""

import os
import re
import subprocess
import sys

import made_up
import numpy as np
import pytest

import wootz
from wootz._images import pretrained
from wootz._images.resnet import ResNet

PIXELS = np.random.default_rng(0).uniform(0, 255, (2, 67, 40, 3))


def last_map(name):
    net = ResNet(pretrained.find(str(name)))
    image = wootz.Graph().input("image", (None, *PIXELS.shape[1:]))
    model = wootz.Model(image, net(image)[-1], "cpu")
    net.fill(model)
    return model.predict(PIXELS)


@pytest.mark.parametrize("kind", [{}, {"bottleneck": True}, {"bottleneck": True, "groups": 2}])
def test_a_resnet_gives_what_its_plain_spelling_does(tmp_path, kind):
    weights = made_up.resnet_weights(**kind)
    found = last_map(made_up.backbone(tmp_path / "net", weights))
    np.testing.assert_allclose(found, made_up.plain_resnet(weights, PIXELS), atol=1e-4, rtol=1e-4)


def test_the_names_of_transformers_are_read(tmp_path):
    def renamed(name):
        name = re.sub(r"layer(\d)\.", lambda at: f"encoder.stages.{int(at[1]) - 1}.layers.", name)
        name = re.sub(r"^(conv|bn)1", r"embedder.embedder.\1", name)
        name = re.sub(r"(conv|bn)(\d)", lambda at: f"layer.{int(at[2]) - 1}.{at[1]}", name)
        name = name.replace("downsample.0", "shortcut.conv").replace("downsample.1", "shortcut.bn")
        return "resnet." + name.replace("conv", "convolution").replace("bn", "normalization")

    weights = made_up.resnet_weights(bottleneck=True)
    theirs = {renamed(name): each for name, each in weights.items() if name != "fc.weight"}
    found = last_map(made_up.backbone(tmp_path / "net", theirs, model_type="resnet"))
    np.testing.assert_allclose(found, made_up.plain_resnet(weights, PIXELS), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        ({}, {"architecture": "vit_base_patch16_224"}, "its architecture is vit_base"),
        ({}, {"downsample_in_bottleneck": True}, "its downsample_in_bottleneck is True"),
        ({}, {"pretrained_cfg": {"mean": "grey"}}, "not three numbers"),
        ({"layer1.0.se.weight": np.ones(1)}, {}, "other layers, such as layer1.0.se.weight"),
        ({"bn1.bias": np.ones(7)}, {}, "bn1 does not have 8 channels"),
        ({"bn1.bias": np.full(8, np.nan)}, {}, "bn1.bias is not finite"),
        ({"conv1.weight": np.ones((8, 4, 7, 7))}, {}, "for 3 channels"),
    ],
)
def test_another_network_is_refused(tmp_path, change, settings, cause):
    with pytest.raises(ValueError, match=f"is not a ResNet.*{cause}"):
        last_map(made_up.backbone(tmp_path / "net", made_up.resnet_weights() | change, **settings))


def test_missing_and_damaged_files_are_named(tmp_path):
    with pytest.raises(ValueError, match="is no folder, and no name on the hub"):
        last_map(tmp_path / "nowhere")
    with pytest.raises(ValueError, match=r"has no model\.safetensors"):
        last_map(tmp_path)
    file = made_up.backbone(tmp_path / "net") / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"model\.safetensors' cannot be read"):
        last_map(file)


def test_offline_the_error_says_how_to_supply_a_backbone(tmp_path):
    folder = made_up.stripes(tmp_path / "set", count=2, size=80)
    command = [sys.executable, "-m", "wootz", "train", "classifier", folder, "-o", tmp_path / "m.wootz"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"'timm/resnet18.a1_in1k' could not be downloaded.*--backbone FOLDER", done.stderr)
