import irdump

from support import parsed

DIAMOND = parsed(
    "input %0",
    "%1 = @0_Stem(%0)",
    "%2 = @1_Left(%1, %?)",
    "%3 = @2_Dead(%1)",
    "%9 = @3_Join(%2, %1)",
)


def test_shared_value_is_expanded_once_and_dead_operations_are_shown():
    assert irdump.dumps(DIAMOND, "tree").splitlines() == [
        'graph "main"',
        "  %9 = @3_Join(%2, %1)",
        "    %2 = @1_Left(%1, %?)",
        "      %1 = @0_Stem(%0)",
        "        input %0",
        "      %?",
        "    %1  // from @0, above",
        "  // these reach no output",
        "  %3 = @2_Dead(%1)",
        "    %1  // from @0, above",
    ]


def test_depth_marks_what_it_cuts():
    assert irdump.dumps(DIAMOND, "tree", depth=1).splitlines()[1:4] == [
        "  %9 = @3_Join(%2, %1)",
        "    %2 = @1_Left(%1, %?)  // not expanded",
        "    %1 = @0_Stem(%0)  // not expanded",
    ]


def test_deep_chain_keeps_its_lines_short():
    lines = [f"%{at + 1} = A(%{at})" for at in range(3000)]
    tree = irdump.dumps(parsed("input %0", *lines, signature="(%0) -> (%3000)"), "tree")
    assert tree.splitlines()[-1] == f"{' ' * 80}[3000] input %0"
