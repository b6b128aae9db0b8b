"""Records fixtures/fx with the installed torch. Name cases to record only those.

Each case runs in a process and a folder of its own. Beside what torch prints goes NAME.truth.json,
with what torch's own objects said. Paths are cut down to the part that is the same everywhere.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HELPERS, TARGET = ROOT / "tests/helpers", ROOT / "fixtures/fx"
GRAPHS = "graph_code,aot_joint_graph,aot_graphs,post_grad_graphs"
EVERYTHING = f"{GRAPHS},graph_breaks,recompiles,ir_pre_fusion,ir_post_fusion,output_code"
INDUCTOR = {
    "TORCH_LOGS": EVERYTHING,
    "TORCH_COMPILE_DEBUG": "1",
    "TORCH_TRACE": "trace",
    "TORCHINDUCTOR_CPP_ENABLE_KERNEL_PROFILE": "1",
}
SETTINGS = {
    "printed": {},
    "training": INDUCTOR,
    "frames": INDUCTOR,
    "control": {"TORCH_LOGS": EVERYTHING},
    "decoder": {"TORCH_LOGS": EVERYTHING},
    "step": {"TORCH_LOGS": "graph_code,aot_graphs"},
    "ranks": {"TORCH_LOGS": "graph_code,aot_graphs"},
}
truth = {"graphs": [], "schedules": []}


def watch():
    """Note each graph and schedule as torch logs it."""
    import torch._inductor.config
    import torch.fx._utils

    from fx_facts import live_facts

    printed, formatted = torch.fx.GraphModule.print_readable, torch.fx._utils._format_graph_code
    latest = []

    def print_readable(module, *arguments, **keywords):
        latest[:] = [module]
        return printed(module, *arguments, **keywords)

    def format_graph_code(title, *arguments):
        entry = [title.strip("= \n"), live_facts(latest[0])]
        if entry not in truth["graphs"][-1:]:
            truth["graphs"].append(entry)
        return formatted(title, *arguments)

    def after_fusion(nodes):
        truth["schedules"].append([kernel_facts(node) for node in nodes])
        return nodes

    torch.fx.GraphModule.print_readable = print_readable
    torch.fx._utils._format_graph_code = format_graph_code
    torch._inductor.config._post_fusion_custom_pass = after_fusion


def kernel_facts(node):
    members = node.get_nodes()
    reads = {dep.name for dep in node.read_writes.reads if type(dep).__name__ != "WeakDep"}
    return {
        "name": node.get_name(),
        "members": [member.get_name() for member in members],
        "is_extern": node.is_extern(),
        "reads": sorted(reads - set(node.get_buffer_names())),
        "writes": sorted(node.get_buffer_names()),
    }


def train(model, given, backend="inductor"):
    """Compile a step, and note its cost and the tensors that autograd is asked to keep."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop, sdpa_flop

    # The counter has formulas for these kernels, and applies them only to those of a GPU.
    aten = torch.ops.aten
    formulas = {
        aten._scaled_dot_product_flash_attention_for_cpu: sdpa_flop.__wrapped__,
        aten._scaled_dot_product_flash_attention_for_cpu_backward: sdpa_backward_flop.__wrapped__,
    }
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        model(given).backward()
    truth["flops"] = counter.get_total_flops()
    compiled = torch.compile(model, backend=backend)
    loss = compiled(given)
    weights = {weight.untyped_storage().data_ptr() for weight in model.parameters()}
    storages = [tensor.untyped_storage() for tensor in loss.grad_fn.saved_tensors]
    kept = {storage.data_ptr(): storage.nbytes() for storage in storages}
    truth["saved"] = sorted(size for address, size in kept.items() if address not in weights)
    loss.backward()
    return lambda: compiled(given).backward()


def profile(run):
    import torch

    with torch.profiler.profile(record_shapes=True) as profiler:
        for _ in range(3):
            run()
    profiler.export_chrome_trace("profile.json")
    truth["events"] = [
        [event.name, event.cpu_time_total]
        for event in profiler.events()
        if event.cpu_parent and event.cpu_parent.name.startswith("## Call CompiledFxGraph")
    ]


def run_case(case):
    import torch

    import compiled_networks as networks
    from fx_facts import live_facts

    torch.manual_seed(0)
    watch()
    if case == "printed":
        model, image = networks.Convolutional().eval(), torch.randn(2, 3, 8, 8)
        program = torch.export.export(model, (image,))
        torch.export.save(program, "exported.pt2")
        traced = torch.fx.symbolic_trace(model)
        Path("exported.txt").write_text(f"{program}\n")
        Path("nodes.txt").write_text(f"{program.graph}\n")
        Path("symbolic.txt").write_text(f"{traced.print_readable(print_output=False)}\n")
        truth["graphs"].append(["exported", live_facts(program.graph_module)])
    elif case == "training":
        profile(train(networks.Regression(), torch.randn(4, 16)))
    elif case == "step":
        train(networks.Regression(), torch.randn(4, 16), "aot_eager")
    elif case == "decoder":
        train(networks.Decoder(), torch.randint(50, (2, 6)))
    elif case == "frames":
        compiled = torch.compile(networks.interrupted)
        inputs = [(torch.randn(rows, 8), torch.randn(8, 8)) for rows in (4, 6)]
        for given in inputs:
            compiled(*given)
        profile(lambda: compiled(*inputs[1]))
    elif case == "control":
        torch.compile(networks.controlled, fullgraph=True)(torch.randn(4, 8), torch.randn(8, 8))
    elif case == "ranks":
        from torch.testing._internal.distributed.fake_pg import FakeStore

        rank = int(os.environ["RANK"])
        torch.distributed.init_process_group("fake", rank=rank, world_size=2, store=FakeStore())
        sys.stdout.isatty = lambda: True  # So that torch colours its graphs.
        print(f"rank {rank} is starting", file=sys.stderr)
        torch.compile(networks.Block().requires_grad_(False), backend="aot_eager")(
            torch.randn(2 + rank, 16)
        )
    Path("truth.json").write_text(json.dumps({key: truth[key] for key in truth if truth[key]}))


def record(case, folder):
    def copy(source, name):
        text = source.read_text()
        for path in (HELPERS, ROOT, folder, Path(sysconfig.get_path("purelib")).parent):
            text = text.replace(f"{path}/", "")
        data = re.sub(r'"host_name": "[^"]*"', '"host_name": "host"', text).encode()
        (TARGET / name).parent.mkdir(parents=True, exist_ok=True)
        (TARGET / name).write_bytes(gzip.compress(data, mtime=0) if name.endswith(".gz") else data)

    settings = SETTINGS[case] | {
        "PYTHONPATH": str(HELPERS),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
    }
    with (folder / "log").open("a") as log:
        for rank in range(2 if case == "ranks" else 1):
            environment = os.environ | settings | {"RANK": str(rank)}
            command = [sys.executable, __file__, "--inside", case]
            if subprocess.run(command, cwd=folder, env=environment, stderr=log).returncode:
                raise SystemExit((folder / "log").read_text()[-3000:])
    copy(folder / "truth.json", f"{case}.truth.json.gz")
    if case == "printed":
        shutil.copy(folder / "exported.pt2", TARGET)
        for path in folder.glob("*.txt"):
            copy(path, path.name)
        return
    copy(folder / "log", f"{case}.log" if case in ("step", "ranks") else f"{case}.log.gz")
    if SETTINGS[case] is INDUCTOR:
        copy(next(folder.glob("trace/*.log")), f"{case}.trace.log.gz")
        copy(folder / "profile.json", f"{case}.profile.json.gz")
    if case == "training":
        shutil.rmtree(TARGET / "torch_compile_debug", ignore_errors=True)
        run = next(folder.glob("torch_compile_debug/*"))
        for path in run.rglob("*.*"):
            if path.is_file() and path.stat().st_size and path.name != "fx_graph_runnable.py":
                copy(path, f"torch_compile_debug/run/{path.relative_to(run)}")
        for name in ("ir_post_fusion.txt", "output_code.py"):
            copy(next(run.glob(f"*/*forward*/{name}")), f"{Path(name).stem}.txt")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--inside"]:
        run_case(sys.argv[2])
    else:
        for case in sys.argv[1:] or SETTINGS:
            with tempfile.TemporaryDirectory() as scratch:
                record(case, Path(scratch).resolve())
