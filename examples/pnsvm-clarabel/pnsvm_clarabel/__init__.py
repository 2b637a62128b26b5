import pnsvm


@pnsvm.hookimpl
def pnsvm_backends():
    summary = "Clarabel, a conic interior-point solver"
    return [
        pnsvm.Backend(
            "clarabel", summary, "pnsvm_clarabel.solver:solve", requires=["clarabel"], supports_constraints=True
        )
    ]
