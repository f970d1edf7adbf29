"""The parts of a saved model. Files hold the tags, so the classes are free to move and be renamed.

Fields are stored under their own names. A change to a tag or a field is a new format: it needs a step in
`migration`, and a new snapshot in the tests.
"""

import pkgutil

FORMAT = 2

# By name, so that opening a model imports only the code of its own parts.
_HOMES = {
    "one_column": "models.column:Model",
    "many_columns": "models.table.model:TableModel",
    "network": "models.table.network:Network",
    "number_relation": "models.table.numbers.relation:NumberRelation",
    "group_effects": "models.table.numbers.relation:GroupEffects",
    "by_group": "models.table.numbers.relation:ByGroup",
    "magnitude": "models.table.inputs.magnitudes:Magnitude",
    "span": "models.table.dates:Span",
    "noise": "models.table.numbers.relation:Noise",
    "tails": "models.table.numbers.tails:Tails",
    "relation_term": "models.table.inputs.terms:Term",
    "clock": "models.table.inputs.clocks:Clock",
    "partition": "models.table.inputs.partitions:Partition",
    "label": "models.table.labels.lookups:Label",
    "classifier": "models.table.labels.classifier:Classifier",
    "classifier_inputs": "models.table.labels.classifier:Inputs",
    "classifier_learners": "models.table.labels.classifier:Learners",
    "exchange": "models.table.labels.exchanges:Exchange",
    "lookup": "models.table.labels.lookups:Lookup",
    "spelling": "models.table.labels.spelling:Spelling",
    "reasons": "models.reasons:Explainer",
    "safeguards": "models.safeguards:Safeguards",
    "coverage": "models.coverage:Coverage",
    "horizon": "models.horizon:Horizon",
    "own_spread": "models.own_spread:OwnSpread",
    "reader": "columns.encoder:Reader",
    "encoder": "columns.encoder:Encoder",
    "number": "columns.encoder:Number",
    "time": "columns.moments:Moment",
    "notation": "columns.numbers:Notation",
    "category": "columns.encoder:Category",
    "encoded_rows": "columns.features:Features",
    "regression": "stages.regression:Regression",
    "transform": "numerics.transform:Transform",
    "null": "numerics.null:Null",
    "design": "stages.learners.design:Design",
    "term": "stages.learners.design:Term",
    "least_squares": "numerics.least_squares:LeastSquares",
    "level_effects": "stages.learners.levels:LevelEffects",
    "local_scale": "stages.learners.scale:LocalScale",
    "uncertainty": "stages.learners.uncertainty:Uncertainty",
    "stack": "stages.learners.stack:Stack",
    "clipped_design": "stages.learners.inputs:Inputs",
    "average": "stages.learners.stack:Average",
    "hyperplane": "numerics.least_squares:Hyperplane",
    "matern_kernel": "numerics.ridge:KernelRidge",
    "gaussian_kernel": "numerics.svr:KernelModel",
    "trees": "stages.learners.stack:Trees",
    "surprises": "stages.learners.surprises:Surprises",
    "tree_inputs": "stages.learners.tree_inputs:TreeInputs",
    "forest": "numerics.trees:Forest",
    "segments": "stages.minorities.segments:Segmented",
    "condition": "stages.minorities.rules:Condition",
    "negated": "stages.minorities.segments:Negated",
    "corroborated": "stages.derived:Corroborated",
    "groups": "stages.groups.scorers:Grouped",
    "group_index": "stages.groups.index:GroupIndex",
    "group_lines": "stages.groups.scorers:GroupLines",
    "residual_rule": "papers.residuals:ResidualScorer",
    "band_rule": "papers.univariate:BandScorer",
    "density_rule": "papers.ocsvm:DomainScorer",
    "density": "papers.ocsvm:Domain",
    "autoscaled": "papers.submodels:Autoscaled",
    "autoscaling": "papers.submodels:Autoscaling",
}
_TAGS = {f"outlier_core.{home}": tag for tag, home in _HOMES.items()}

TAGS = tuple(_HOMES)
MODEL_TAGS = ("one_column", "many_columns")  # those that a file may start with


def class_of(tag: str) -> type:
    if tag not in _HOMES:
        raise ValueError(f"{tag!r} is no part of a model")
    return pkgutil.resolve_name(f"outlier_core.{_HOMES[tag]}")


def tag_of(kind: type) -> str | None:
    return _TAGS.get(f"{kind.__module__}:{kind.__name__}")
