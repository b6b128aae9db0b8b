"""The opcodes of HLO. The adapter imports parts of this package, and needs no meanings."""
