"""How many products a convolution's window makes, as XLA's cost analysis counts them."""

from math import gcd

from irdump.operators.calls import Unknown

_MOST_TAPS = 1 << 16


def window_products(
    image: int,
    kernel: int,
    result: int,
    *,
    stride: int = 1,
    pad: int = 0,
    image_dilation: int = 1,
    kernel_dilation: int = 1,
) -> int:
    """Return how often, along one axis, a tap of the kernel meets an element of the image.

    Padding and the holes of a dilated image do not count: XLA writes transposed convolutions, and
    on a TPU batched products too, as windows that are mostly such zeros. `pad` is that before the
    image. A kernel of 3 on an image of 4 that is padded by 1 gives 2 + 3 + 3 + 2.
    """
    # Tap k of result r lies at r * stride + k * kernel_dilation - pad, so r and k can swap roles.
    (few, few_step), (many, step) = sorted([(kernel, kernel_dilation), (result, stride)])
    if min(few_step, step, image_dilation) < 1 or few > _MOST_TAPS:
        raise Unknown("malformed")
    common = gcd(step, image_dilation)
    period = image_dilation // common
    inverse = pow(step // common, -1, period)
    total = 0
    for start in range(-pad, few * few_step - pad, few_step):
        if start % common == 0:
            low = max(0, -(start // step))
            high = min(many - 1, ((image - 1) * image_dilation - start) // step)
            # The first index from `low` on that meets an element and no hole.
            low += (-start // common * inverse - low) % period
            total += max(0, (high - low) // period + 1)
    return total
