"""The operators of `ai.onnx.ml`. A model takes a row of features, or a matrix of such rows."""

from irdump.operators.expressions import Size, product
from irdump.operators.inference.sites import Results, ShapeRule, Site, Type
from irdump.operators.onnx.shape_rules.parts import like, listed, rules, shaped

_DTYPES = {"strings": "string", "int64s": "i64", "floats": "f32"}


def _rows(site: Site) -> Size:
    shape = site.shape(0, 1)
    return shape[0] if shape[1:] else 1


def _regressor(meaning: object, site: Site) -> Results:
    return [shaped(_rows(site), site.call.integer("n_targets", site.call.integer("targets", 1)))]


def _labels(meaning: object, site: Site) -> list[Type]:
    return [Type("string" if listed(site, "classlabels_strings") else "i64", (_rows(site),))]


def _classifier(meaning: object, site: Site) -> Results:
    classes = listed(site, "classlabels_strings", "classlabels_ints", "classlabels_int64s")
    return [*_labels(meaning, site), shaped(_rows(site), classes)]


def _encoder(meaning: object, site: Site) -> Results:
    table = site.call.peek("values_tensor")
    dtypes = [table.get("dtype")] if isinstance(table, dict) else []
    dtypes += [dtype for name, dtype in _DTYPES.items() if listed(site, f"values_{name}")]
    return [Type(str(dtypes[0]), site.type(0).shape)] if dtypes else _mapper(meaning, site)


def _mapper(meaning: object, site: Site) -> Results:
    source = site.type(0)
    return [Type({"string": "i64", "i64": "string"}.get(source.dtype or ""), source.shape)]


def _one_hot(meaning: object, site: Site) -> Results:
    return [shaped(*site.shape(), listed(site, "cats_int64s", "cats_strings"))]


def _columns(meaning: object, site: Site) -> Results:
    return [shaped(*(site.shape(0, 1)[:-1] or (1,)), product(site.shape(1)))]


def _features(meaning: object, site: Site) -> Results:
    return [shaped(_rows(site), sum(site.numbers(site.call.integers("inputdimensions"))))]


RULES: dict[str, ShapeRule] = rules(
    {
        "Binarizer Imputer Normalizer Scaler": like(0),
        "LinearRegressor SVMRegressor TreeEnsemble TreeEnsembleRegressor": _regressor,
        "LinearClassifier TreeEnsembleClassifier": _classifier,
        "SVMClassifier": _labels,
        "LabelEncoder": _encoder,
        "CategoryMapper": _mapper,
        "OneHotEncoder": _one_hot,
        "ArrayFeatureExtractor": _columns,
        "FeatureVectorizer": _features,
    },
    "ai.onnx.ml.",
)
