"""The public API: exports, docs/api.md and docstrings; and the absence of import cycles."""

import ast
import doctest
import graphlib
import inspect
import runpy
from dataclasses import is_dataclass
from importlib.util import resolve_name
from types import SimpleNamespace

import pytest
from conftest import ROOT
from numpydoc.docscrape import NumpyDocString

import pnsvm

api = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "make_api.py")))


def collect_public_objects(get_members):
    """Return the public functions and classes, and `get_members` of each class, by qualified name."""
    objects = {}
    for module in api.MODULES:
        for name, value in api.get_exports(module).items():
            if api.is_defined_in_pnsvm(value):
                objects[f"{module}.{name}"] = value
                objects |= {
                    f"{module}.{name}.{member_name}": member for member_name, member in get_members(value).items()
                }
    return objects


CALLABLES = collect_public_objects(api.get_methods)
EXAMPLES = {
    name: text
    for name, value in collect_public_objects(api.get_members).items()
    if ">>>" in (text := api.get_docstring(value))
}


def test_type_checking_imports_match_exports():
    tree = ast.parse(inspect.getsource(pnsvm))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.module.startswith("pnsvm")]
    typed_exports = {alias.asname: node.module for node in imports for alias in node.names}
    assert typed_exports == {name: f"pnsvm.{pnsvm._MODULE_BY_NAME[name]}" for name in pnsvm.__all__}
    assert dir(pnsvm) == pnsvm.__all__


def test_listing_exports_imports_no_submodule(site):
    program = "import pnsvm, sys; pnsvm.__all__; print([m for m in sys.modules if m.startswith(('pnsvm', 'numpy'))])"
    assert site.python("-c", program) == (0, "['pnsvm']\n", "")


def test_api_page_is_up_to_date():
    assert api.PAGE.read_text(encoding="utf-8") == api.render_page(), "Run: python docs/make_api.py"


@pytest.mark.parametrize("entry", [".predict_proba(X)", ".coef_", ".equivalent_c", ".OUT_OF_TIME", ".high"])
def test_api_page_lists_conditional_methods_attributes_and_properties(entry):
    assert f"`{entry}`" in api.render_page()


@pytest.mark.filterwarnings("error")  # numpydoc only warns of a misspelt section
@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_documents_every_parameter(name):
    value = CALLABLES[name]
    parsed = NumpyDocString(api.get_docstring(value))
    assert "".join(parsed["Summary"]).strip(), "the docstring has no summary"
    if api.is_exception(value):
        return
    entries = parsed["Parameters"] + parsed["Other Parameters"]
    if not entries and (is_dataclass(value) or hasattr(value, "_fields")):
        entries = [entry for entry in parsed["Attributes"] if entry.name not in api.get_members(value)]
    documented_names = [parameter.strip(" *\\") for entry in entries for parameter in entry.name.split(",")]
    assert sorted(documented_names) == sorted(parameter.name for parameter in api.get_parameters(value))
    assert [entry.name for entry in entries if not entry.desc] == [], "parameters without a description"


@pytest.mark.usefixtures("register")  # unregisters the backends that an example adds
@pytest.mark.parametrize("name", EXAMPLES)
def test_docstring_example_passes(name, tmp_path, monkeypatch):
    """Run the example in an empty namespace, as if it were pasted from `help()`."""
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], {"__name__": "__main__"}, name, None, None)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)


def build_import_graph():
    """Map each module to the project modules that it imports, including local and TYPE_CHECKING imports."""
    paths = {}
    for package in [ROOT / "pnsvm", *(ROOT / "plugins").iterdir()]:
        for path in package.rglob("*.py"):
            parts = path.relative_to(package.parent).with_suffix("").parts
            paths[".".join(parts).removesuffix(".__init__")] = path
    graph = {}
    for module, path in paths.items():
        tree = ast.parse(path.read_text(encoding="utf-8"))
        is_package = path.name == "__init__.py"
        if is_package and any(getattr(node, "name", "") == "__getattr__" for node in tree.body):
            continue  # it only re-exports, lazily
        imported = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package = module if is_package else module.rpartition(".")[0]
                base = resolve_name("." * node.level + (node.module or ""), package)
                imported |= {
                    submodule if (submodule := f"{base}.{alias.name}") in paths else base for alias in node.names
                }
        graph[module] = sorted(imported & paths.keys() - {module})
    return graph


def test_import_graph_is_acyclic():
    graph = build_import_graph()
    assert "pnsvm.formulation.builder" in graph["pnsvm.formulation.export"]  # an import inside a function
    assert "pnsvm.formulation.formulation" in graph["pnsvm.kit"]  # a TYPE_CHECKING import
    assert "pnsvm.kit" in graph["pnsvm_nlp.solver"]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)
