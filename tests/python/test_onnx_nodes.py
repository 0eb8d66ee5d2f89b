"""ONNX's own node tests. A case that uses only the ops and dtypes that we claim must pass or be listed here with its
reason. Any other case must pass or be refused with an UnsupportedError."""

import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.backend.test.case.node import collect_testcases

import sampan

OLDEST_OPSET = 7
OPS = set(sampan.supported_ops()["onnx"])
DTYPES = {
    getattr(TensorProto, name)
    for name in ("BOOL", "INT8", "UINT8", "INT16", "INT32", "INT64", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE")
}

# Claimed cases that are refused: a pattern for their names, and what the refusal says.
REFUSED = {
    "affine_grid_2d(_align_corners)?_expanded": "the rank of the result depends on the sizes",
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "engines disagree on the divisor",
    "batchnorm_.*_training_mode": "training mode is not supported",
    "pack_.*_expanded": "the element type uint32 is not supported",
    "scan_sum": "the form of opset 8 is not supported",
    "scatter(_elements|nd)_mean.*": 'reduction "mean" is not supported',
    "training_dropout.*": '"training_mode" must be a constant',
}

# Cases that miss the suite's tolerance, which for float16 is one unit in the last place. They count as failures, and
# must stay within two units.
IMPRECISE = {
    "attention_4d_causal_fp16(_expanded)?": "the expected softmax is rounded to float16 at every step, ours once",
    "geglu_float16_expanded": "the fast gelu has a small absolute error, which is large beside gelu(-4)",
}


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def is_claimed(model):
    ports = [*model.graph.input, *model.graph.output]
    return all(port.type.tensor_type.elem_type in DTYPES for port in ports) and all(
        node.op_type in OPS and node.domain in ("", "ai.onnx") for node in nodes_of(model.graph)
    )


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def assert_close(got, want, rtol, atol):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
        return
    # The same tolerances as ONNX's own runner, which allows bfloat16 two units in the last place.
    rtol = max(rtol, 2**-6) if want.dtype.name == "bfloat16" else rtol
    np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol=rtol, atol=atol)


def run_case(case, rtol=None):
    """The verdict ("passed", "refused" or "wrong") and its cause."""
    for opset in case.model.opset_import:
        if opset.domain == "":  # a case has the opset in which its op last changed, and holds for later ones
            opset.version = max(opset.version, OLDEST_OPSET)
    try:
        model = sampan.load_memory(case.model.SerializeToString(), threads=1)
        for inputs, expected in case.data_sets:
            for got, want in zip(model.run([as_array(x) for x in inputs]), expected, strict=True):
                assert_close(got, as_array(want), rtol or case.rtol, case.atol)
    except sampan.UnsupportedError as error:
        return "refused", str(error)
    except (sampan.Error, AssertionError) as error:
        return "wrong", " ".join(str(error).split())[:300]
    return "passed", ""


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name.removeprefix("test_"): case for case in collect_testcases(None)}


@pytest.fixture(scope="module")
def results(cases):
    """By name: whether the case is claimed, its verdict and the cause."""
    return {name: (is_claimed(case.model), *run_case(case)) for name, case in cases.items()}


def listed(name, table):
    return next((reason for pattern, reason in table.items() if re.fullmatch(pattern, name)), None)


def test_no_answer_is_wrong(cases, results):
    wrong = {name: cause for name, (_, verdict, cause) in results.items() if verdict == "wrong"}
    for name in [name for name in wrong if listed(name, IMPRECISE)]:
        assert run_case(cases[name], rtol=2**-9) == ("passed", ""), name
        del wrong[name]
    assert wrong == {}


def test_claimed_cases_are_refused_only_as_listed(results):
    unexpected = {
        name: cause
        for name, (claimed, verdict, cause) in results.items()
        if claimed and verdict == "refused" and (listed(name, REFUSED) or "not listed") not in cause
    }
    assert unexpected == {}


def test_listed_cases_still_fail(results):
    known = REFUSED | IMPRECISE
    assert [name for name, (_, verdict, _) in results.items() if verdict == "passed" and listed(name, known)] == []
    assert [pattern for pattern in known if not any(re.fullmatch(pattern, name) for name in results)] == []


def test_nearly_all_claimed_cases_pass(results):
    verdicts = Counter(verdict for claimed, verdict, _ in results.values() if claimed)
    assert verdicts["passed"] >= 0.98 * verdicts.total() > 1000


def test_the_docs_give_the_counts(results):
    page = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    assert f"onnx {onnx.__version__}" in page
    claimed = Counter(verdict for is_ours, verdict, _ in results.values() if is_ours)
    whole = Counter(verdict for _, verdict, _ in results.values())
    for counts in (claimed, whole):
        assert f"| {counts.total()} | {counts['passed']} | {counts['refused']} | {counts['wrong']} |" in page
