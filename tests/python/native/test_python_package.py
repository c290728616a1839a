"""The package around the native API: its names, its stubs, and the one library in the process."""

import ast
import inspect
import sys
from pathlib import Path

import pytest
from nanobind.stubgen import StubGen
from support import run_python

import wootz
from wootz import _native


def test_each_public_name_resolves_and_is_known_to_type_checkers():
    tree = ast.parse(Path(wootz.__file__).read_text())
    (for_checkers,) = [node.body for node in tree.body if isinstance(node, ast.If)]
    imported = {alias.name for statement in for_checkers for alias in statement.names}
    assert imported - {"Report"} == set(wootz.__all__) - {"__version__", "report"}
    assert all(getattr(wootz, name) is not None for name in wootz.__all__)
    assert set(wootz.__all__) <= set(dir(wootz))
    assert not hasattr(wootz, "Tensor")


@pytest.mark.parametrize("name", ["layers", "linalg", "losses", "ops", "recurrent"])
def test_a_module_lists_what_it_defines(name):
    module = getattr(wootz, name)
    own = [key for key, member in vars(module).items() if inspect.getmodule(member) is module]
    assert sorted(module.__all__) == sorted(key for key in own if not key.startswith("_"))


def test_the_stub_is_the_extension_s():
    """docs/development.md has the command that writes it."""

    def definitions(text):
        nodes = ast.parse(text).body
        return [ast.unparse(node) for node in nodes if not isinstance(node, ast.Import | ast.ImportFrom)]

    generator = StubGen(_native, quiet=True)
    generator.put(_native)
    stub = Path(wootz.__file__).with_name("_native.pyi")
    assert definitions(stub.read_text()) == definitions(generator.get())


@pytest.mark.parametrize("setting", ["on", "off"])
def test_it_runs_without_tensorflow_and_the_report_shows_it(setting, tmp_path):
    # Another library of the name is first on the search path.
    if sys.platform == "linux":
        (tmp_path / "libwootz.so").write_text("not a library")
    done = run_python(
        """
        import sys, wootz

        x = wootz.Graph().input("x", 2)
        model = wootz.Model(x, x * 2)
        assert model.predict([1, 2]).tolist() == [2, 4]
        assert [program["calls"] for program in wootz.report()["programs"]] == [1]
        assert not {"tensorflow", "keras"} & set(sys.modules)

        # The interpreter's exit waits for a run that still needs it.
        slow = wootz.register_op("slow", lambda x: print("ran") or x)
        left_behind = wootz.Model(x, slow(x), "cpu").predict_async([1, 2])
        """,
        WOOTZ=setting,
        LD_LIBRARY_PATH=tmp_path,
    )
    assert (done.stdout, done.stderr) == ("ran\n", "")
