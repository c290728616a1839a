"""Installing and uninstalling with pip, in new environments outside the checkout."""

import json
import os
import shutil
import subprocess
import sysconfig
import venv
import zipfile
from importlib.util import cache_from_source
from pathlib import Path

import pytest
import support

TRAIN = """
import importlib.util, json
import keras, numpy as np

keras.utils.set_random_seed(1)
x = np.random.rand(64, 6, 3).astype("float32")
model = keras.Sequential([keras.layers.LSTM(8), keras.layers.Dense(1)])
model.compile("adam", "mse")
losses = model.fit(x, x[:, -1, 0], epochs=2, verbose=0).history["loss"]
print(json.dumps({"losses": losses, "installed": importlib.util.find_spec("wootz") is not None}))
"""

IMPORT_WITHOUT_TENSORFLOW = """
import importlib.util, wootz

assert importlib.util.find_spec("tensorflow") is None
x = wootz.Graph().input("x", 2)
assert wootz.Model(x, x + 1).predict([1, 2]).tolist() == [2, 3]
print(wootz.report())
print(wootz.__file__)
"""


class Environment:
    """A virtual environment that borrows the test run's packages through links, as TensorFlow is large.

    A path file would not do: TensorFlow loads the plugins of each site-packages on the path.
    """

    def __init__(self, folder, without=()):
        self.folder = folder
        venv.create(folder / "venv", symlinks=True)
        (self.packages,) = folder.glob("venv/lib/python*/site-packages")
        for package in Path(sysconfig.get_path("platlib")).iterdir():
            if not package.name.startswith(("wootz", "tensorflow-plugins", "__pycache__", *without)):
                (self.packages / package.name).symlink_to(package)

    def run(self, *arguments, **settings):
        command = [self.folder / "venv/bin/python", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=support.environment(**settings), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()

    def pip(self, *arguments, **settings):
        self.run("-m", "pip", *arguments, **settings)

    def own_files(self):
        """Returns each file and folder that is not borrowed, nor the bytecode of what is."""
        walk = os.walk(self.folder / "venv")
        found = {Path(parent, name) for parent, folders, files in walk for name in folders + files}
        modules = [module for module in self.packages.glob("*.py") if module.is_symlink()]
        return found - {self.packages / "__pycache__", *(Path(cache_from_source(m)) for m in modules)}


def commit_working_tree(checkout, repository):
    """Makes a repository of the checkout as it is now, so that uncommitted changes are tested too."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=checkout, text=True).split("\0"):
        if (checkout / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(checkout / name, repository / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "--all"], ["commit", "--message=snapshot"]):
        subprocess.run(git + arguments, cwd=repository, check=True, capture_output=True)


def test_the_wheel_compiles_an_unchanged_script_and_uninstalls_without_a_trace(wheel, tmp_path):
    environment = Environment(tmp_path)
    before = environment.own_files()
    report = tmp_path / "report.json"

    environment.pip("install", "--no-index", wheel)
    ours = json.loads(environment.run("-c", TRAIN, WOOTZ_REPORT=str(report))[-1])
    assert ours["installed"]
    assert sum(program["calls"] for program in json.loads(report.read_text())["programs"]) >= 4

    report.unlink()
    environment.pip("uninstall", "--yes", "wootz")
    assert environment.own_files() == before
    stock = json.loads(environment.run("-c", TRAIN, WOOTZ_REPORT=str(report))[-1])
    assert not stock["installed"]
    assert not report.exists()
    # Four steps of float32 sums in another order.
    assert ours["losses"] == pytest.approx(stock["losses"], rel=1e-5)


def test_a_git_url_installs_and_imports_without_tensorflow(wheel, tmp_path, pytestconfig):
    commit_working_tree(pytestconfig.rootpath, tmp_path / "repository")
    environment = Environment(tmp_path, without=("tensorflow", "keras", "tf_keras"))

    # With the Makefile's build folder, and paths relative to pip's clone, ccache has every object already.
    environment.pip(
        *("install", "--no-index", "--no-build-isolation", "--check-build-dependencies"),
        *("--config-settings", "build-dir=build/cmake", f"git+file://{tmp_path}/repository"),
        TMPDIR=str(tmp_path),
        CCACHE_BASEDIR=str(tmp_path),
    )

    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if not (environment.packages / name).is_file()] == []
    *_, module = environment.run("-c", IMPORT_WITHOUT_TENSORFLOW)
    assert Path(module).is_relative_to(environment.packages)
