"""A digest is of the elements alone, so `diff` can compare weights across formats."""

import hashlib
import json

import irdump

import onnx_writer as onnx
from damage import unzipped
from flatbuffer_writer import flatbuffer
from support import FIXTURES


def digest_in(data, name):
    operands = irdump.loads(data, digests=True).main.operands
    return next(operand.digest for operand in operands if operand.name == name)


def test_same_elements_have_the_same_digest_in_onnx_tflite_and_pt2():
    pt2 = (FIXTURES / "pt2/cnn.pt2").read_bytes()
    members = unzipped(pt2)
    config = json.loads(members["cnn/data/weights/model_weights_config.json"])["config"]
    name, entry = next(iter(config.items()))
    shape = [size["as_int"] for size in entry["tensor_meta"]["sizes"]]
    raw = members[f"cnn/data/weights/{entry['path_name']}"]
    files = [
        pt2,
        onnx.model(onnx.field(5, onnx.tensor(name, onnx.F32, shape, onnx.field(9, raw)))),
        flatbuffer({2: [{0: [{0: shape, 2: 1, 3: name}]}], 4: [{}, {0: raw}]}, b"TFL3"),
    ]
    assert [digest_in(data, name) for data in files] == [hashlib.sha256(raw).hexdigest()[:16]] * 3
