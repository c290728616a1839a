"""The onnx package's own tests of single ops: each passes or is refused at load."""

import warnings

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import wootz
from wootz._model import as_list


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def run(case, model):
    for inputs, expected in case.data_sets:
        results = as_list(model.predict(*map(as_array, inputs)))
        for result, wanted in zip(results, map(as_array, expected), strict=True):
            assert result.shape == wanted.shape
            np.testing.assert_allclose(result, wanted, rtol=case.rtol, atol=case.atol)


def test_most_pass_and_none_is_wrong(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Making the expected values overflows on purpose.
        cases = collect_testcases(None)
    path = tmp_path / "case.onnx"
    passed, refused, wrong = 0, 0, {}
    for case in cases:
        path.write_bytes(case.model.SerializeToString())
        model = None
        try:
            model = wootz.load(path, device="cpu")
            run(case, model)
            passed += 1
        except Exception as error:
            if model is None and "needs what Wootz lacks" in str(error):
                refused += 1
            else:
                wrong[case.name] = " ".join(str(error).split())[:300]
    print(f"onnx {onnx.__version__}: {passed} node tests pass, {refused} are refused, {len(wrong)} are wrong")
    assert not wrong, "\n".join(f"{name}: {error}" for name, error in wrong.items())
    assert passed >= 1274  # With onnx 1.24, as docs/models.md says.
