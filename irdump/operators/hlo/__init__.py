"""The opcodes of HLO. The adapter imports parts of this package, and needs no meanings."""

HINTS = frozenset(
    """compare_type indices_are_sorted is_stable operand_precision precision_config
    unique_indices""".split()
)
"""The attributes of HLO and StableHLO that bear only on speed, on rounding or on NaN."""
