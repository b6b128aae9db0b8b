"""The nodes of XNNPACK delegates, as schema.fbs of that backend has them in executorch 1.6.0."""

# A node's fields in slot order. Those that share a name make a list, and `-` is passed over.
_UNARY = "input output flags"
_BINARY = "input input output flags"
_PADDING = "padding padding padding padding"
_CONVOLUTION = (
    f"{_PADDING} kernel kernel subsampling subsampling dilation dilation group_input_channels"
    " group_output_channels groups adjustment adjustment input input input output flags"
)
_POOLING = f"{_PADDING} pooling pooling stride stride dilation dilation {_UNARY}"
# In the order of their tags, from 1.
NODES = (
    ("Add", _BINARY),
    ("FullyConnected", f"input {_BINARY}"),
    ("Softmax", _UNARY),
    ("Sigmoid", _UNARY),
    ("StaticTranspose", f"- perm {_UNARY}"),
    ("Clamp", _UNARY),
    ("Conv2d", _CONVOLUTION),
    ("Div", _BINARY),
    ("StaticResizeBilinear2D", f"new_height new_width {_UNARY}"),
    ("StaticConstantPad", f"pre_paddings post_paddings padding_value {_UNARY}"),
    ("AvgPooling2d", _POOLING),
    ("Minimum", _BINARY),
    ("DepthwiseConv2d", _CONVOLUTION),
    ("MaxPooling2d", _POOLING),
    ("Multiply", _BINARY),
    ("Subtract", _BINARY),
    ("Floor", _UNARY),
    ("Convert", _UNARY),
    ("GlobalAvgPooling2d", _UNARY),
    ("StaticReshape", f"- new_shape {_UNARY}"),
    ("ArgMaxPooling2d", f"{_PADDING} pooling pooling input output output flags"),
    ("SquareRoot", _UNARY),
    ("Ceiling", _UNARY),
    ("Hardswish", _UNARY),
    ("LeakyReLU", f"negative_slope {_UNARY}"),
    ("Maximum", _BINARY),
    ("Negate", _UNARY),
    ("Square", _UNARY),
    ("ELU", f"alpha {_UNARY}"),
    ("Abs", _UNARY),
    ("PReLU", _BINARY),
    ("Concatenate2", "axis input input - - output flags"),
    ("Concatenate3", "axis input input input - output flags"),
    ("Concatenate4", "axis input input input input output flags"),
    ("StaticSlice", f"- offsets sizes {_UNARY}"),
    ("ScaledDotProductAttention", f"input input input {_BINARY}"),
    ("BatchMatrixMultiply", _BINARY),
    ("Concatenate5", "axis input input input input output flags input"),
    ("ConvTranspose2d", _CONVOLUTION),
    ("ReciprocalSquareRoot", _UNARY),
    *(
        (name, _UNARY)
        for name in ("Log", "Gelu", "Tanh", "Exp", "Sin", "Copy", "Cos", "ApproxGelu")
    ),
)
