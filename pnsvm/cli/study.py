"""Run one of the paper's experiments, and write its figures and table."""

from argparse import ArgumentParser, Namespace

import pnsvm
from pnsvm.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    subparsers = parser.add_subparsers(title="studies", dest="name", metavar="NAME", required=True)
    for name, summary in (
        ("geometry", "when w depends on p, in two dimensions"),
        ("angles", "the two theorems' cosines against their bound"),
        ("learning", "generalization error against the number of rows, for each p"),
        ("load", "how the time of the LP, the QP and the NLP grows"),
    ):
        study_parser = subparsers.add_parser(name, help=summary, description=summary)
        study_parser.add_argument("-o", "--output", required=True, metavar="DIRECTORY")
        if name != "geometry":
            study_parser.add_argument("--seed", type=int, default=0, help="for the random data (default: 0)")
        if name == "angles":
            study_parser.add_argument("data", nargs="?", metavar="DATA", help="use this file instead of random hulls")
            shared.add_problem_arguments(study_parser)


def run(arguments: Namespace) -> None:
    from pnsvm import studies
    from pnsvm.comparison.datasets import encode_data

    if getattr(arguments, "seed", 0) < 0:
        raise pnsvm.InputError("--seed must not be negative.")
    if getattr(arguments, "data", None):
        if arguments.seed:
            raise pnsvm.InputError("--seed is for the random hulls. Omit either --seed or DATA.")
        dataset = shared.read_training_set(arguments)
        data = encode_data(arguments.data, dataset, arguments.scale)
        shared.print_notes(dataset.notes)
        study = studies.angles_on_data(data.X, data.y, arguments.nu, arguments.fit_intercept)
    else:
        if arguments.name == "angles":
            shared.reject_file_options(arguments, nu=arguments.nu != "auto", no_intercept=not arguments.fit_intercept)
        shared.print_message(f"Running the study {arguments.name}.")
        study = getattr(studies, arguments.name)(*([arguments.seed] if "seed" in arguments else []))
    shared.print_message(f"Wrote {', '.join(map(str, study.save(arguments.output)))}.")
    print(study.finding)
