"""Write the model as an LP, MPS or NL file, for any solver to read."""

from argparse import ArgumentParser, Namespace

import pnsvm
from pnsvm.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="with the suffix .lp, .mps or .nl")
    parser.add_argument("--p", type=shared.parse_number, default=2, help="(default: 2)")
    parser.add_argument("--form", choices=["dual", "primal"], default="dual", help="(default: dual)")
    shared.add_problem_arguments(parser)
    shared.add_variant_arguments(parser)


def run(arguments: Namespace) -> None:
    from pnsvm.comparison.datasets import encode_data
    from pnsvm.solver.nu_selection import estimate_kernel_nu, estimate_nonempty_nu_range, require_any_margin

    shared.check_outputs([arguments.data], arguments.output)
    dataset = shared.read_training_set(arguments)
    columns = shared.get_column_constraints(arguments)
    data = encode_data(arguments.data, dataset, arguments.scale, columns, arguments.positive)
    shared.print_notes(dataset.notes)
    kernel = shared.get_kernel(arguments)
    problem = pnsvm.Problem(
        data.X, data.y, arguments.p, "hard", arguments.fit_intercept, None, data.constraints, kernel=kernel or "linear"
    )
    nu = arguments.nu
    if nu == "auto":
        nu = estimate_kernel_nu(problem) if kernel else float(estimate_nonempty_nu_range(problem).select_nu()[0])
    problem = problem.replace(nu=nu)
    if arguments.nu != "auto":
        require_any_margin(problem)
    pnsvm.export_model(problem, arguments.output, arguments.form)
    optimum = "minus " * (arguments.form == "primal") + ("half the squared margin" if problem.p == 2 else "the margin")
    shared.print_message(
        f"Wrote the {arguments.form} {problem.program} for nu={nu} to {arguments.output}. Its optimum is {optimum}."
    )
