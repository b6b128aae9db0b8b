"""The normal form of a computation, which is the same whichever converter wrote it down.

    records -> lowering (a few primitives) -> algebra (one spelling for each) -> nodes

Reshapes, transposes, slices, broadcasts and scalar factors make no node. They are part of the
`View` through which one node reads another, so a change of layout leaves no trace. A node lays its
result out in the order in which its leading operand lies, and never as the source did.

Real arithmetic is assumed: rounding is noted beside the nodes, and indices are in range.
"""
