"""Sorts the lines of a log into sections, by their tags."""

import re
from collections.abc import Callable
from contextlib import suppress

from irdump.formats.native.graph_dumper import Block, Call, Ids, LineReader, ids
from irdump.formats.onert.sections import (
    Allocation,
    Branch,
    Compilation,
    Dimensions,
    Executor,
    Inferred,
    Info,
    Log,
    Lowering,
    Plan,
)


def _pattern(template: str) -> Callable[[str], re.Match[str] | None]:
    """Return a matcher for a pattern in which `#` is a number and a space is any padding."""
    return re.compile(template.replace(" ", " *+").replace("#", "([0-9]{1,18}+)")).fullmatch


_DIMENSIONS = r"\{ ((?:-?[0-9]{1,18}+\b )*+)\}"
_ADDRESS = "(?:0x)?([0-9a-fA-F]{1,16})"

_scheduled = _pattern(r"backend for @#: (\w+)")
_copied = _pattern(r"New operand %# added\(copy of %#\).*")
_permuted = _pattern(r"- (Input|Output) \(\w+\) Operand : %#.*")
_operand = _pattern("Operand %# (?:Lower)?Info")
_detail = _pattern(
    rf"- (?:Shape : {_DIMENSIONS}|Data : (?:# bytes|N/A)|LowerInfo : Def \{{ (\w*).*|Def/Uses.*)"
)
_signature = _pattern("Graph (Input|Output) : %#")
_inferred = _pattern(f"%#, (Static|Dynamic), shape : {_DIMENSIONS}")
_executor = _pattern("Executor generation of Subgraph (?:SUBGRAPH)?#")
_targets = re.compile(r"\b(\w++) subgraph \( *+(?:SUBGRAPH)?([0-9]{1,18})\)").findall
_part = _pattern(r"createBackendContexts: partial graph for backend=(\w+)")
# The WIC planner gives a size, FirstFit `[+offset, size]`, and Bump the same without marks.
_claim = _pattern(r"(claim|CLAIM|alloc)\( %#\): \[?\+?(?:#, )?#(?:sz\])?")
_release = _pattern(r"(?:release|RELEASE)\( %?#\).*")
_allocation = _pattern(f"allocation capacity: #|base pointer: {_ADDRESS}")
_tensor = _pattern(rf"([A-Z_\s]*)TENSOR %# : {_ADDRESS}")
_job = _pattern("Create a job # with Operation @#|(?:Run job|Assigning fn) #")


class Unreadable(Exception):
    """A line that should say something of the graph, and does not."""


class Scanner:
    """Fills a `Log`. `scan` gives the message of each line to the method for its tag."""

    def __init__(self) -> None:
        self.log = Log()
        self.lines = LineReader()
        self.start_compilation()

    def start_compilation(self) -> None:
        self.compilation = Compilation()
        self.log.compilations.append(self.compilation)
        self.lowering = Lowering()
        self.info = Info()
        self.permute_input: int | None = None
        self.heading: str | None = None
        self.block: Block | None = None
        self.start_executor(Executor(0))

    def start_executor(self, executor: Executor) -> None:
        self.executor = executor
        self.order: list[Call] = executor.forward
        self.backend: str | None = None
        self.branch: Branch | None = None
        self.allocation = Allocation()
        self.training_plan: Plan | None = None
        self.log.has_ended = False

    def scan(self, text: str) -> Log:
        handlers: dict[str, Callable[[str], None]] = {
            "GraphDumper": self.dump,
            "Lower": self.operand_info,
            "LIR": self.operation_details,
            "StaticShapeInferer": self.shape,
            "Linearize": self.step,
            "Compiler": self.option,
            "PassRunner": self.start_pass,
            "ManualScheduler": self.schedule,
            "ConstInsertPass": self.copy_constant,
            "insertPermute": self.insert_permute,
            "ExecutorFactory": self.executor_heading,
            "TensorPlanner": self.training_heading,
            "ALLOC": self.allocate,
            **dict.fromkeys(["ConstantOutputPass", "OddOutputPass"], self.copy_output),
            **dict.fromkeys(["LoweredGraph", "LoweredTrainableGraph"], self.lowering_heading),
            **dict.fromkeys(["WIC_PLANNER", "FF_PLANNER", "BP_PLANNER"], self.plan),
            **dict.fromkeys(["CPU_StaticTensorManager", "TensorManager"], self.address),
            **dict.fromkeys(["DataflowExecutor", "ParallelExecutor"], self.job),
            **dict.fromkeys(["Execution", "BackendManager"], self.finish),
        }
        # Not anchored, because logcat and CI systems put their own prefix before the tag.
        for match in re.finditer(rf"\[ *+({'|'.join(handlers)}) *+\](.*)", text):
            self.tag, message = match.groups()
            try:
                handlers[self.tag](message.strip())
            except Unreadable:
                self.log.unread.append(match.start())
        return self.log

    def option(self, message: str) -> None:
        key, colon, value = message.partition(":")
        if colon:
            self.compilation.options[key.strip()] = value.strip()
        elif "Compiler Options" in message:
            self.start_compilation()

    def start_pass(self, message: str) -> None:
        if message == "Start running 'ConstantOutputPass'":
            self.compilation.subgraph_count += 1

    def permute(self, message: str) -> tuple[int, int] | None:
        """Return the input and output of a new Permute, on the second of its two lines."""
        match = _permuted(message)
        earlier, self.permute_input = self.permute_input, None
        if match and match[1] == "Input":
            self.permute_input = int(match[2])
        elif match and earlier is not None:
            return earlier, int(match[2])
        return None

    def copy_output(self, message: str) -> None:
        if pair := self.permute(message):
            self.compilation.plain_copies.add(pair)

    def insert_permute(self, message: str) -> None:
        if pair := self.permute(message):
            self.lowering.copied_from[pair[1]] = self.lowering.original(pair[0])

    def copy_constant(self, message: str) -> None:
        if match := _copied(message):
            self.lowering.copied_from[int(match[1])] = self.lowering.original(int(match[2]))

    def schedule(self, message: str) -> None:
        if self.lowering.before or self.lowering.after:
            self.lowering = Lowering()
        if match := _scheduled(message):
            self.lowering.backends[int(match[1])] = match[2]

    def lowering_heading(self, message: str) -> None:
        if match := _signature(message):
            if self.lowering.signature:
                self.lowering.signature[match[1] == "Output"].append(int(match[2]))
            return
        self.heading = "before" if "before" in message else "after"
        if self.lowering.after or (self.heading == "before" and self.lowering.before):
            self.lowering = Lowering()
        self.lowering.is_training = self.tag == "LoweredTrainableGraph"
        if self.heading == "after":
            self.lowering.signature = ([], [])

    def dump(self, message: str) -> None:
        if message == "{":
            self.block = Block()
            self.file_block(self.block)
        elif self.block and not self.block.is_closed:
            if not self.lines.add(self.block, message):
                raise Unreadable
        elif message:
            # Until late 2023 the linear order had this tag.
            self.step(message)

    def file_block(self, block: Block) -> None:
        lowering, heading, self.heading = self.lowering, self.heading, None
        if heading:
            if not (lowering.before or lowering.after):
                self.compilation.lowerings.append(lowering)
            setattr(lowering, heading, block)
        elif self.compilation.executors and not self.log.has_ended:
            self.executor.parts.append((self.backend, block))
            self.backend = None
        else:
            self.log.loose_blocks.append(block)

    def operand_info(self, message: str) -> None:
        if match := _detail(message):
            shape, size, backend = match.groups()
            if shape is not None:
                self.info.shape = _dimensions(shape)
            elif size:
                self.info.is_constant, self.info.size = True, int(size)
            elif backend:
                self.info.backend = backend
            return
        # After a damaged line, details must not go to the operand before.
        self.info = Info()
        self.lowering.infos[int(_needed(_operand(message))[1])] = self.info

    def shape(self, message: str) -> None:
        operand, kind, shape = _needed(_inferred(message)).groups()
        line = Inferred(int(operand), _dimensions(shape), kind == "Dynamic")
        self.compilation.inferred.append(line)

    def operation_details(self, message: str) -> None:
        branch, self.branch = self.branch, None
        if branch:
            self.executor.branches.append(branch._replace(outputs=_last_list(message)))
        elif " subgraph (" in message:
            targets = {role.lower(): int(number) for role, number in _targets(message)}
            self.branch = Branch(_last_list(message), (), targets)
        elif match := _executor(message):
            self.start_executor(Executor(int(match[1])))
            self.compilation.executors.append(self.executor)

    def executor_heading(self, message: str) -> None:
        if match := _part(message):
            self.backend = match[1]
        elif message == "Linearize for backwarding order":
            self.order = self.executor.backward

    def step(self, message: str) -> None:
        call = self.lines.call(message)
        if call is None or not self.compilation.executors:
            raise Unreadable
        self.order.append(call)

    def training_heading(self, message: str) -> None:
        self.training_plan = None
        if message.startswith("Start planning "):
            group = message.removeprefix("Start planning ").removesuffix(" tensors")
            self.training_plan = self.executor.training_plans[group] = Plan()

    def plan(self, message: str) -> None:
        if message.startswith(("interfere", "build_plan", "No interference")):
            return
        plan = self.training_plan or self.allocation.plan
        if match := _release(message):
            plan.release(int(match[1]))
            return
        verb, operand, offset, size = _needed(_claim(message)).groups()
        if verb != "alloc":
            plan.claim(int(operand), int(size), int(offset) if offset else None)
        elif offset:
            self.allocation.planned.setdefault(int(operand), []).append(int(offset))

    def allocate(self, message: str) -> None:
        size, base = _needed(_allocation(message)).groups()
        allocations = self.executor.allocations
        if size:
            self.allocation.size = int(size)
            allocations.append(self.allocation)
            self.allocation = Allocation()
        elif allocations and allocations[-1].base is None:
            allocations[-1].base = int(base, 16)

    def address(self, message: str) -> None:
        label, operand, address = _needed(_tensor(message)).groups()
        # Training allocates the weights and the optimiser's state, and only then lists both.
        for allocation in self.executor.allocations[:-3:-1]:
            offset = -1 if allocation.base is None else int(address, 16) - allocation.base
            if 0 <= offset < max(allocation.size, 1):
                allocation.label = label.strip()
                allocation.addressed.setdefault(int(operand), []).append(offset)
                return
        raise Unreadable

    def job(self, message: str) -> None:
        match = _job(message)
        if match and match[3]:
            self.log.jobs_run.append(int(match[3]))
        elif match:
            self.executor.jobs[int(match[1])] = int(match[2])

    def finish(self, message: str) -> None:
        if message.startswith(("Execution finished", "Successfully unloaded")):
            self.log.has_ended = True


def _needed(match: re.Match[str] | None) -> re.Match[str]:
    if match is None:
        raise Unreadable
    return match


def _dimensions(text: str) -> Dimensions:
    return tuple([None if size[0] == "-" else int(size) for size in text.split()])


def _last_list(message: str) -> Ids:
    """Return the operands in the last brackets of a line."""
    with suppress(ValueError):
        return ids(message.rpartition("(")[2].removesuffix(")"))
    raise Unreadable


def scan(text: str) -> Log:
    """Return the sections of a log."""
    # A last line with no line end may be cut inside a number or a name, and still look sound.
    is_whole = text.rstrip(" ").endswith(("\n", "}", ")", "]", "finished"))
    return Scanner().scan(text if is_whole else text[: text.rfind("\n") + 1])
