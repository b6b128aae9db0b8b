"""Finds the model in a folder, and tells what kind of model a specification holds."""

from contextlib import suppress

from irdump.decoding.json_fields import required
from irdump.decoding.protobuf.wire import LENGTH, field_at
from irdump.errors import MissingFileError, ReadError
from irdump.notation.literals import quote
from irdump.plugin.source import Source

PROGRAM = 502
PIPELINES = (200, 201, 202)
# A model has one of these fields. They follow mlmodel/format/Model.proto in coremltools 9.0.
_KINDS_FROM = {
    200: "pipelineClassifier pipelineRegressor pipeline",
    300: "glmRegressor supportVectorRegressor treeEnsembleRegressor neuralNetworkRegressor"
    " bayesianProbitRegressor",
    400: "glmClassifier supportVectorClassifier treeEnsembleClassifier neuralNetworkClassifier"
    " kNearestNeighborsClassifier",
    500: "neuralNetwork itemSimilarityRecommender mlProgram",
    555: "customModel linkedModel",
    560: "classConfidenceThresholding",
    600: "oneHotEncoder imputer featureVectorizer dictVectorizer scaler",
    606: "categoricalMapping normalizer",
    609: "arrayFeatureExtractor nonMaximumSuppression",
    900: "identity",
    2000: "textClassifier wordTagger visionFeaturePrint soundAnalysisPreprocessing gazetteer"
    " wordEmbedding audioFeaturePrint",
    3000: "serializedModel",
}
KINDS = {
    number: kind
    for first, kinds in _KINDS_FROM.items()
    for number, kind in enumerate(kinds.split(), first)
}
# The version, the description, and whether it can be trained further.
_FIELDS_BEFORE = 3
CONVERT_AGAIN = (
    'convert the source model again with coremltools.convert(..., convert_to="mlprogram")'
)


def is_specification(source: Source) -> bool:
    """Return whether the file is protobuf, as against the text that the compiler writes."""
    return source.head.startswith(b"\x08")


def model_file(source: Source) -> Source:
    """Return the file that holds the model: the one in a folder, or else the source itself."""
    if not source.is_folder:
        return source
    manifest = _found(source, "Manifest.json")
    if manifest is None:
        return _member(source, "model.mil")
    place = "Manifest.json"
    try:
        document = manifest.read_json()
    except ReadError as error:
        error.file = manifest.name
        raise
    root = required(document, "rootModelIdentifier", str, place)
    entry = required(required(document, "itemInfoEntries", dict, place), root, dict, place)
    return _member(source, f"Data/{required(entry, 'path', str, place)}")


def holds_program(source: Source) -> bool:
    """Return whether it has an ML Program or a pipeline. So may a package that is damaged."""
    if not source.is_folder:
        return not is_specification(source) or _kind(source) in (PROGRAM, *PIPELINES)
    manifest = _found(source, "Manifest.json")
    if manifest is None:
        return _found(source, "model.mil") is not None
    is_package = manifest.data.find(b'"itemInfoEntries"', 0) >= 0
    return is_package and other_model(source) is None


def other_model(source: Source) -> str | None:
    """Return what a Core ML model of another kind is, with the remedy."""
    if source.is_folder and _found(source, "model.espresso.net"):
        return f"is a compiled Core ML NeuralNetwork, not an ML Program; {CONVERT_AGAIN}"
    if source.is_folder and _found(source, "model0/coremldata.bin"):
        return "is a compiled Core ML pipeline; give the folder of one stage, such as model0"
    with suppress(ReadError):
        kind = _kind(model_file(source))
        if kind in KINDS and KINDS[kind].startswith("neuralNetwork"):
            return f"is a Core ML NeuralNetwork, the older kind of model; {CONVERT_AGAIN}"
        if kind in KINDS and kind not in (PROGRAM, *PIPELINES):
            return f"is a Core ML {KINDS[kind]} model, which has no graph; irdump reads ML Programs"
    return None


def _kind(source: Source) -> int:
    """Return the number of the specification's field that holds the model, or 0."""
    position = 0
    with suppress(ReadError):
        for _ in range(_FIELDS_BEFORE + 1):
            tag, _, position = field_at(source.data, position)
            if tag >> 3 in KINDS and tag & 7 == LENGTH:
                return tag >> 3
    return 0


def _found(folder: Source, name: str) -> Source | None:
    try:
        return folder.sibling(name).unpacked()
    except MissingFileError:
        return None


def _member(folder: Source, name: str) -> Source:
    try:
        return folder.sibling(name).unpacked()
    except MissingFileError as error:
        raise ReadError(f"the model's file {quote(name)} {error.cause}") from error
