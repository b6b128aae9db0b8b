"""Holds the inference for ATB to the cases that ATB tests its own operations with.

    python scripts/judge_atb_shapes.py CHECKOUT    # of ascend-transformer-boost

Each case has parameters, the types of the inputs, and those of the results or an error. ATB's
harness never reads the stated results, and a few are stale, so read each case that this prints
beside the operation's `InferShapeImpl`.
"""

import csv
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import irdump
from irdump.model import dtype_name
from irdump.transforms.inference import with_shapes

Case = dict[str, Any]
Type = tuple[str | None, Any]

_COLUMNS = "OpName OpParam InNum InDType InShape OutNum OutDType OutShape ExpectedError".split()
# A case may state these, but ATB leaves them out of every dump.
_NEVER_DUMPED = ("cumSumInt64", "transpose", "twoDimTPInfo", "geluMode")


def cases(checkout: Path) -> Iterator[Case]:
    for path in sorted(checkout.glob("tests/**/*.csv")):
        with path.open(errors="replace") as file:
            for case in csv.DictReader(_unpadded(file), delimiter="|"):
                if all(map(case.get, _COLUMNS)):
                    yield case | {"place": f"{path.relative_to(checkout)} {case.get('CaseNum')}"}


def _unpadded(lines: Iterable[str]) -> Iterator[str]:
    return (re.sub(r"\s*([|;])\s*", r"\1", line.strip()) for line in lines)


def types(case: Case, side: str) -> list[Type]:
    pairs = zip(case[f"{side}DType"].split(";"), case[f"{side}Shape"].split(";"), strict=False)
    listed = list(pairs)[: int(case[f"{side}Num"])]
    return [(dtype_name(dtype), tuple(map(int, sizes.split(",")))) for dtype, sizes in listed]


def module_of(case: Case) -> irdump.Module:
    stated = json.loads(case["OpParam"])
    # A dump lists every parameter, so it never has none.
    parameters = {"rsv": 0} | {key: stated[key] for key in stated if key not in _NEVER_DUMPED}
    inputs = types(case, "In")
    # Generated cases leave the results' columns `reserved`.
    outputs = int(case["OutNum"]) if case["OutNum"].isdigit() else 1
    counts = {"inTensorNum": len(inputs), "outTensorNum": outputs}
    module = irdump.loads(json.dumps({"opType": case["OpName"], "param": parameters, **counts}))
    for operand, (dtype, shape) in zip(module.main.operands, inputs, strict=False):
        operand.dtype, operand.shape = dtype, shape
    return module


def verdict(case: Case) -> tuple[str, object]:
    try:
        module = module_of(case)
    except ValueError:
        return "unreadable", None
    findings = [at.message for at in irdump.check(module) if at.rule != "unused_input"]
    if case["ExpectedError"] != "NO_ERROR":
        return "refused, and found" if findings else "refused, and not found", None
    if findings:
        return "accepted, with a finding", findings
    results = with_shapes(module).main.operands[len(module.main.inputs) :]
    ours = [(result.dtype, result.shape) for result in results]
    try:
        expected = types(case, "Out")
    except ValueError:
        return "accepted, with no stated results", None
    pairs = [pair for both in zip(ours, expected, strict=False) for pair in zip(*both, strict=True)]
    if any(one not in (None, other) for one, other in pairs):
        return "accepted, results differ", (ours, expected)
    is_whole = all(one is not None for one, _ in pairs)
    return "accepted, results equal" if is_whole else "accepted, results unknown", None


def main() -> None:
    counts: Counter[str] = Counter()
    for case in cases(Path(sys.argv[1])):
        word, detail = verdict(case)
        counts[word] += 1
        if detail:
            print(case["place"], case["OpName"], case["OpParam"], case["InShape"], detail)
    print(*(f"{count:6} {word}" for word, count in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    main()
