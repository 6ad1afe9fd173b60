"""Every kind of object that the header of a `.leaves` file may hold. Nothing else is written or read."""

from functools import cache
from importlib import import_module
from typing import Any, get_type_hints

from leaves_py.runtime.lazy import importing

_HEAD = "steps task classes trainer objective"
# Each name has the module in this package that defines it, and its stored fields in order.
KINDS = {
    "Ensemble": ("ensemble", "schema head"),
    "Schema": (
        "schema",
        "n_features feature_names joins_words only_text_names dropped defaults complete categories "
        "unnamed_labels feature_infos unseen coded_unseen joined_labels labels_by_position null_categories "
        "array_cast counts_times extra_columns exact_objects",
    ),
    "Date": ("labels", "nanoseconds zoned"),
    "NOT_A_TIME": ("labels", "nanoseconds zoned"),
    "Duration": ("labels", "nanoseconds"),
    "Period": ("labels", "ordinal frequency"),
    "Interval": ("labels", "left right closed"),
    "Link": ("link", f"{_HEAD} forest transform transform_scale class_rule class_threshold predicted_output"),
    "LinearLeaves": ("forest", "constant starts feature coefficient"),
    "LinearModel": ("forest", "weights bias"),
    "Forest": (
        "forest",
        "reading trees linear_leaves linear_model base base_last base_in_first_round scale average "
        "iteration_starts best_iterations noted_iterations counts_idle_splits",
    ),
    "Reading": ("reading", "n_features derived precision missing codes_can_be_missing absent flush"),
    "Derived": (
        "derived",
        "part_starts part_kind part_feature part_operand key_starts keys column_starts values",
    ),
    "Trees": (
        "trees",
        "split_starts leaf_starts output feature threshold default_left children set_split set_starts "
        "set_bounds value leaf_id split_cover leaf_cover gain",
    ),
    "Sigmoid": ("heads", f"{_HEAD} members response logits slopes intercepts"),
    "Isotonic": ("heads", f"{_HEAD} members response logits starts scores probabilities"),
    "Temperature": ("heads", f"{_HEAD} members response logits inverse_temperature"),
    "Inverse": ("heads", "kind operand"),
    "Threshold": ("heads", f"{_HEAD} members response threshold positive"),
    "Widened": ("heads", f"{_HEAD} members places"),
    "Rescaled": ("heads", f"{_HEAD} members inverses"),
    "Stack": ("heads", f"{_HEAD} members responses final n_columns passes"),
    "Targets": ("heads", f"{_HEAD} members"),
    "OneVsRest": ("heads", f"{_HEAD} members response threshold last_wins"),
    "Mean": ("heads", f"{_HEAD} members weights decides"),
    "Median": ("heads", f"{_HEAD} members weights"),
    "Vote": ("heads", f"{_HEAD} members weights decides rule against"),
    "Cast": ("steps.arithmetic", "source rule zeros"),
    "Arithmetic": ("steps.arithmetic", "source operation operand rounds_operand reciprocal"),
    "Function": ("steps.arithmetic", "source name"),
    "Power": ("steps.arithmetic", "source method exponent"),
    "Quantiles": ("steps.arithmetic", "source quantiles shares margin"),
    "Keep": ("steps.choices", "source"),
    "Replace": ("steps.choices", "source low high new"),
    "Equal": ("steps.choices", "source index dtype"),
    "Lookup": ("steps.choices", "source starts keys values null dtype"),
}


@cache
def kind_named(name: str) -> tuple[Any, dict[str, Any]]:
    """The class, and the annotation of each stored field, which says what it may hold."""
    module, fields = KINDS[name]
    with importing:
        kind = getattr(import_module(f"{__package__}.{module}"), name)
    hints = get_type_hints(kind)
    return kind, {field: hints[field] for field in fields.split()}
