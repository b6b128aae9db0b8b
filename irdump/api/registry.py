"""The adapters and the emitters."""

from irdump.plugin.interfaces import Adapter, Emitter
from irdump.plugin.registry import Registry

# Formats with a signature of their own. No file fits two, so the first that matches is taken.
SIGNED_FORMATS = {
    # First, since its head is JSON and would pass for text.
    "safetensors": "irdump.formats.safetensors",
    # Ahead of those that would decode and search many megabytes of its weights.
    "mlir": "irdump.formats.mlir",
    # Ahead of json, which would parse a huge profile whole to look at its keys.
    "megengine": "irdump.formats.megengine",
    "json": "irdump.formats.json",
    "msgpack": "irdump.formats.msgpack",
    "text": "irdump.formats.text",
    "tflite": "irdump.formats.tflite",
    "circle": "irdump.formats.tflite",
    "executorch": "irdump.formats.executorch",
    "onnx": "irdump.formats.onnx",
    "onnxruntime": "irdump.formats.onnxruntime",
    "tensorrt": "irdump.formats.tensorrt",
    "openvino": "irdump.formats.openvino",
    "coreml": "irdump.formats.coreml",
    "pt2": "irdump.formats.pt2",
    "gguf": "irdump.formats.gguf",
    "autograd": "irdump.formats.autograd",
}
# Formats that are searched for among other lines. All are asked, and a tie is an error.
SEARCHED_FORMATS = {
    "brief": "irdump.formats.brief",
    "onert": "irdump.formats.onert",
    "atb": "irdump.formats.atb",
    "chainerx": "irdump.formats.chainerx",
    "xla": "irdump.formats.xla",
}
# Formats that are asked only where no other takes the file, so that those pay nothing for them.
LAST_FORMATS = {"fx": "irdump.formats.fx", "jaxpr": "irdump.formats.jaxpr"}
# A text that has one of these near its start is spared the searches of the other formats.
TELLTALES = {"] [__": "fx", '"has_payload"': "fx", "(torch.nn.Module):": "fx", "{ lambda ": "jaxpr"}
# A file that begins so is that format's, which spares a large dump the searches of the others.
OPENINGS = {b"HloModule ": "xla", b"GGUF": "gguf"}

DUMPERS = {
    "text": "irdump.dumpers.text",
    "compact": "irdump.dumpers.compact",
    "brief": "irdump.dumpers.brief",
    "json": "irdump.dumpers.json",
    "msgpack": "irdump.dumpers.msgpack",
    "tree": "irdump.dumpers.tree",
    "dot": "irdump.dumpers.dot",
    "svg": "irdump.dumpers.svg",
    "html": "irdump.dumpers.html",
}

adapters = Registry[Adapter](
    Adapter, "input format", "irdump.formats", SIGNED_FORMATS | SEARCHED_FORMATS | LAST_FORMATS
)
emitters = Registry[Emitter](Emitter, "output format", "irdump.dumpers", DUMPERS)
