"""Fractions of sizes, which arise where a model works a size out in floating point."""

from irdump.operators.expressions import Size, at_least, most


class Ratio:
    """`numerator / denominator`, exactly. One that divides evenly has the denominator 1."""

    __slots__ = ("denominator", "numerator")

    def __init__(self, numerator: Size, denominator: Size = 1) -> None:
        whole = numerator // denominator
        is_even = whole * denominator == numerator
        self.numerator, self.denominator = (whole, 1) if is_even else (numerator, denominator)

    def __eq__(self, other: object) -> bool:
        parts = self.numerator, self.denominator
        return isinstance(other, Ratio) and parts == (other.numerator, other.denominator)

    def __hash__(self) -> int:
        return hash((self.numerator, self.denominator))

    def __add__(self, other: "Ratio") -> "Ratio":
        numerator = self.numerator * other.denominator + other.numerator * self.denominator
        return Ratio(numerator, self.denominator * other.denominator)

    def __sub__(self, other: "Ratio") -> "Ratio":
        return self + Ratio(-other.numerator, other.denominator)

    def __mul__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.numerator * other.numerator, self.denominator * other.denominator)

    def __truediv__(self, other: "Ratio") -> "Ratio":
        return self * Ratio(other.denominator, other.numerator)

    def whole(self) -> Size:
        """Return it as a size, or raise `ValueError` if it may lie between two."""
        if self.denominator != 1:
            raise ValueError("no whole number")
        return self.numerator


def rounded(ratio: Ratio, direction: str) -> Size:
    """Return its `floor`, `ceil` or `trunc`. The last may raise `ValueError` for want of a sign."""
    numerator, denominator = ratio.numerator, ratio.denominator
    if direction == "trunc" and denominator != 1:
        signed = numerator if at_least(denominator, 0) else numerator * denominator
        # What lies between -1 and 0 is cut to 0 too, so only the sign matters.
        if not at_least(signed, 0) and not at_least(0, signed):
            if not at_least(denominator, 1):
                raise ValueError("its sign is unknown")
            return most(numerator, 0) // denominator - most(-numerator, 0) // denominator
        direction = "floor" if at_least(signed, 0) else "ceil"
    if direction != "ceil":
        return numerator // denominator
    if at_least(denominator, 1):
        return (numerator + denominator - 1) // denominator
    return -(-numerator // denominator)
