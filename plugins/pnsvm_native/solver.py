"""The adapter between the backend protocol and pnsvm's methods."""

import pnsvm
from pnsvm.methods.device import move_to_gpu
from pnsvm.methods.dispatch import get_largest_factored_shape, run_methods
from pnsvm.methods.selection import METHOD_OPTIONS, get_unsupported_reason

OPTIONS = {"method": ("auto", *METHOD_OPTIONS), "device": ("cpu", "gpu")}  # the first value is the default


def solve(problem: pnsvm.Problem, settings: pnsvm.Settings) -> pnsvm.Candidate:
    method, device = _parse_options(settings)
    if method != "auto" and (reason := get_unsupported_reason(method, problem)):
        raise pnsvm.BackendError(f"The method {method} {reason}. Omit the option method.")
    if device == "gpu":
        if method not in ("auto", "interior-point"):
            raise pnsvm.BackendError(f"The method {method} runs on the CPU only. Omit the option method or device.")
        problem = move_to_gpu(problem)
    previous_stage_count = len(settings.stages)
    solution = run_methods(problem, settings, None if method == "auto" else method)
    stages = settings.stages[previous_stage_count:]
    iterations = sum(stage.iterations or 0 for stage in stages)
    shape = get_largest_factored_shape(stages)
    return pnsvm.Candidate(
        solution.alpha,
        solution.w,
        solution.status,
        iterations,
        {},
        shape,
        solution.status,
        multipliers=solution.multipliers,
    )


def _parse_options(settings: pnsvm.Settings) -> list[str]:
    for name, value in settings.options.items():
        if name not in OPTIONS:
            raise pnsvm.BackendError(f"native has no option {name!r}. It has: {', '.join(OPTIONS)}.")
        if value not in OPTIONS[name]:
            raise pnsvm.BackendError(f"native has no {name} {value!r}. Choose from: {', '.join(OPTIONS[name])}.")
    return [settings.options.get(name, values[0]) for name, values in OPTIONS.items()]
