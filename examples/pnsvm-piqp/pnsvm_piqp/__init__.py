import pnsvm


@pnsvm.hookimpl
def pnsvm_backends():
    return [
        pnsvm.Backend(
            name="piqp",
            summary="PIQP, a proximal interior-point solver",
            solver="pnsvm_piqp.solver:solve",
            programs=["LP", "QP"],
            requires=["piqp"],
            supports_constraints=True,
        )
    ]
