"""Logs in the shape that vLLM and SGLang print. No engine wrote them: the phrases are from the
engines' source, and the rest is made up to stand around them."""

RANKS = 8
_WHEN = "11-03 09:14:27"


def _traceback(exception, frames=24, module="vllm"):
    lines = ["Traceback (most recent call last):"]
    for depth in range(frames):
        lines += [
            f'  File "/usr/lib/python3.12/site-packages/{module}/step_{depth}.py", line 88, in run',
            "    return self.executor.collective_rpc(method, args=args)",
            "           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^",
        ]
    # The last frame quotes source, which holds the words of a cause that is not the cause.
    lines += ['    raise RuntimeError(f"NCCL error: {error_str}") if failed else check()']
    return [*lines, *exception.split("\n")]


def _vllm(process, level, lines):
    prefix = f"\x1b[0;36m({process} pid=412)\x1b[0;0m {level} {_WHEN} [executor.py:97]"
    return [f"{prefix} {line}" for line in lines]


def _loading(prefix):
    bar = "".join(f"\rLoading safetensors checkpoint shards: {n}% | {n}/96" for n in range(96))
    return [bar, *(f"{prefix} layer {n} is ready, error_bound=0.01" for n in range(600))]


def vllm_healthy():
    """Each of these is seen in starts that go well."""
    lines = _vllm("APIServer", "INFO", ["non-default args: {'log_error_stack': False}"])
    for rank in range(RANKS):
        worker = f"Worker_TP{rank}_EP{rank}"
        lines += _vllm(worker, "WARNING", ["NIXL is not available"])
        lines += _vllm(worker, "WARNING", _traceback("ImportError: no module named deep_ep", 3))
        lines += _vllm(
            worker, "WARNING", ["Skipping tactic 3: OutOfMemoryError: CUDA out of memory"]
        )
        lines += _vllm(worker, "INFO", ["Auto-fit: using derived max_model_len=262144"])
        lines += [f"[1730625267.1] [node-1:41{rank}:0] ucp_context.c:1 UCX  WARN  failed to open"]
        lines += [f"node-1:41{rank}:41{rank} [0] NCCL WARN NCCL error codes are listed elsewhere"]
    prompt = "Received request: prompt: 'Why do I get RuntimeError: CUDA out of memory?'"
    return [*lines, *_loading("(Worker_TP0 pid=412) INFO"), *_vllm("APIServer", "INFO", [prompt])]


def vllm_failure(exception, others=None):
    """The first rank raises `exception`, and the others that or `others`."""
    lines = vllm_healthy()
    for rank in range(RANKS):
        raised = others if rank and others else exception
        said = ["WorkerProc failed to start.", *_traceback(raised)]
        lines += _vllm(f"Worker_TP{rank}_EP{rank}", "ERROR", said)
    wrapper = (
        "Exception: WorkerProc initialization failed due to an exception in a background process."
    )
    lines += _vllm("EngineCore_DP0", "ERROR", ["EngineCore failed to start.", *_traceback(wrapper)])
    last = "RuntimeError: Engine core initialization failed. See root cause above."
    lines += [f"(APIServer pid=1) {line}" for line in _traceback(last)]
    return "\n".join([*lines, "UserWarning: resource_tracker: 1 leaked shared_memory object"])


def _sglang(rank, text):
    return f"[2026-11-03 09:14:27 DP0 PP0 TP{rank} EP{rank}] {text}"


def sglang_healthy():
    lines = [
        "[2026-11-03 09:14:27] server_args=ServerArgs(crash_dump_folder=None, log_level='error')"
    ]
    for rank in range(RANKS):
        lines += [
            _sglang(rank, "Ignore import error when loading sglang.srt.models.glm: no such name"),
            _sglang(
                rank, "The memory capacity is unbalanced. Some GPUs may be occupied. (failed=0)"
            ),
            _sglang(rank, "Not enough host memory for request 7: offload failed"),
        ]
    return [*lines, *_loading(_sglang(0, "Load weight:"))]


def sglang_failure(exception, others=None):
    lines = sglang_healthy()
    for rank in range(RANKS):
        first, *rest = _traceback(others if rank and others else exception, module="sglang")
        lines += [_sglang(rank, f"Scheduler hit an exception: {first}"), *rest, ""]
    lines += ["[2026-11-03 09:14:29] Received sigquit from a child process."] * RANKS
    return "\n".join([*lines, *_traceback("EOFError", module="sglang")])


def bad_flag(complaint):
    usage = [f"                  [--option-{n} VALUE]" for n in range(400)]
    return "\n".join(["usage: serve [-h]", *usage, f"vllm serve: error: {complaint}"])
