"""Earlier model formats, rewritten as the current one. Data in, data out: no class is imported."""

from collections.abc import Callable
from typing import Any

Node = Any  # of a model's JSON tree
Fields = dict[str, Node]

# Format 1 named each part by its module and class.
_TAGS = {
    "model:Model": "one_column",
    "reasons:Explainer": "reasons",
    "model:Reader": "reader",
    "features.encoder:Encoder": "encoder",
    "features.encoder:Number": "number",
    "features.encoder:Moment": "time",
    "features.encoder:Category": "category",
    "features.table:Features": "encoded_rows",
    "stages.regression:Regression": "regression",
    "noise.target:Target": "transform",
    "methods.problem:Target": "transform",
    "noise.null:Null": "null",
    "learners.design:Design": "design",
    "learners.design:Term": "term",
    "learners.least_squares:LeastSquares": "least_squares",
    "learners.levels:LevelEffects": "level_effects",
    "noise.scale:LocalScale": "local_scale",
    "noise.doubt:Doubt": "uncertainty",
    "learners.panel:Panel": "stack",
    "learners.inputs:Inputs": "clipped_design",
    "learners.panel:Average": "average",
    "learners.ridge:Hyperplane": "hyperplane",
    "methods.residuals:Hyperplanes": "hyperplane",
    "learners.ridge:KernelRidge": "matern_kernel",
    "learners.svr:KernelModel": "gaussian_kernel",
    "learners.panel:Trees": "trees",
    "learners.tree_inputs:TreeInputs": "tree_inputs",
    "learners.trees:Forest": "forest",
    "groups.judges:Grouped": "groups",
    "groups.index:GroupIndex": "group_index",
    "groups.judges:Lines": "group_lines",
    "groups.lines:GroupLines": "",  # its fields move into the part above
    "methods.residuals:ResidualJudge": "residual_rule",
    "methods.univariate:BandJudge": "band_rule",
    "methods.ocsvm:DomainJudge": "density_rule",
    "methods.ocsvm:Domain": "density",
    "methods.submodels:Autoscaled": "autoscaled",
    "methods.submodels:Autoscaling": "autoscaling",
}
_RENAMED = {"judge": "scorer", "doubts": "uncertainties", "atoms": "point_masses"}

# What format 1 did not store, by tag: the values that its code used.
_PLAIN_NOTATION = {"tag": "notation", "fields": {"decimal": ".", "percent": 1.0, "typical": 0.0}}
_NO_COVERAGE = {"tag": "coverage", "fields": {"usual": {"map": []}, "tight": 0.0}}
_NO_SAFEGUARDS = {
    "tag": "safeguards",
    "fields": {"coverage": _NO_COVERAGE, "horizons": [], "own_spread": None},
}
_IMPLIED: dict[str, Fields] = {
    "one_column": {"safeguards": _NO_SAFEGUARDS},
    "reasons": {"usual_decades": []},
    "number": {"notation": _PLAIN_NOTATION},
    "reader": {"notation": _PLAIN_NOTATION},
    "time": {"zone": "", "order": "", "low": {"float": "-inf"}, "high": {"float": "inf"}, "text_step": 60.0},
    "regression": {
        "exceptions": [],
        "surprises": None,
        "cap_widening": 2.0,
        "second_look": 3.0,
        "even_odds": None,
    },
    "local_scale": {"feature_cap": 2.5, "least_disagreement": 0.25},
    "tree_inputs": {"edge_z": 3.0},
}


def _standardising(old: Fields) -> Fields:
    unrounded = {"step": 0.0, "precision": 0.0, "coarse": False, "point_masses": [], "ordinary": []}
    return unrounded | {"power": 1.0, "knot": 1.0, "origin": old["center"], "unit": old["scale"]}


def _flat_lines(old: Fields) -> Fields:
    lines = old.pop("lines")["fields"]
    return old | {name: lines[name] for name in ("coef", "covariance", "variance")}


_RESHAPED: dict[str, Callable[[Fields], Fields]] = {
    "methods.problem:Target": _standardising,
    "groups.judges:Lines": _flat_lines,
}


def from_format_1(node: Node) -> Node:
    match node:
        case list():
            return {"list": [from_format_1(item) for item in node]}
        case {"tuple": items}:
            return [from_format_1(item) for item in items]
        case {"dict": pairs}:
            return {"map": [[from_format_1(item) for item in pair] for pair in pairs]}
        case {"part": part, "fields": old}:
            if part not in _TAGS:
                raise ValueError(f"{part!r} is no part of a model")
            fields = {_RENAMED.get(name, name): from_format_1(value) for name, value in old.items()}
            fields = _RESHAPED.get(part, dict)(fields)
            return {"tag": _TAGS[part], "fields": _IMPLIED.get(_TAGS[part], {}) | fields}
    return node


# Each step takes a tree of its format to the next.
STEPS: dict[int, Callable[[Node], Node]] = {1: from_format_1}
