"""What importing the package loads, and its lazy names."""

import ast
import tomllib
from pathlib import Path

import taufit as tf
from support import run_python

ALWAYS = {"numpy", "taufit", "threadpoolctl"}
ESTIMATORS = {name for name in tf.__all__ if hasattr(getattr(tf, name), "get_params")}


def packages_loaded_by(statements):
    """Return the packages outside the standard library that a new interpreter loads."""
    code = f"""
        import sys
        before = set(sys.modules)
        import taufit as tf
        {statements}
        loaded = {{name.split(".")[0] for name in set(sys.modules) - before}}
        print(*(name for name in loaded - sys.stdlib_module_names if name[0] != "_"))
    """
    return set(run_python(code).split()) - {"cython_runtime"}


def test_importing_the_package_loads_no_feature():
    code = "import sys, taufit; print(*(name for name in sys.modules if name[:7] == 'taufit.'))"
    loaded = {"taufit._base", "taufit._base.threads", "taufit._core", "taufit.datasets"}
    assert set(run_python(code).split()) == loaded


def test_only_the_estimators_need_more_than_numpy_to_load():
    names = sorted(set(tf.__all__) - ESTIMATORS)
    assert packages_loaded_by(f"[getattr(tf, name) for name in {names}]") == ALWAYS


def test_the_basic_functions_need_only_numpy_to_run():
    statements = """
        engel = tf.datasets.load_engel()
        repr(tf.quantile_regression(engel.data.tolist(), engel.target))
        tf.pinball_loss(engel.target, tf.quantile(engel.target, 0.5), 0.5)
        tf.isotonic_regression(engel.target)
    """
    assert packages_loaded_by(statements) == ALWAYS


def test_any_module_can_be_the_first_to_load():
    # Unpickling starts from a class's module, and a circular import fails from only some starts.
    code = """
        import sys
        from importlib import import_module
        import taufit as tf
        kept = set(sys.modules)
        for module in sorted(set(tf._MODULES.values())):
            import_module(f"taufit.{module}")
            for name in set(sys.modules) - kept:
                if name.startswith("taufit."):
                    del sys.modules[name]
        print("loaded")
    """
    assert run_python(code) == "loaded"


def test_type_checkers_see_the_same_names_as_python():
    tree = ast.parse(Path(tf.__file__).read_text(encoding="utf-8"))
    branch = next(node for node in tree.body if isinstance(node, ast.If))
    imports = [line for line in branch.body if isinstance(line, ast.ImportFrom)]
    declared = {alias.asname: line.module for line in imports for alias in line.names}
    assert declared == {name: f"taufit.{module}" for name, module in tf._MODULES.items()}


def test_the_version_is_that_of_the_manifest():
    manifest = tomllib.loads((Path(__file__).parents[2] / "Cargo.toml").read_text())
    assert tf.__version__ == manifest["workspace"]["package"]["version"]


def test_every_public_name_is_there():
    assert all(hasattr(tf, name) for name in dir(tf))
    assert "QuantileRegressor" in dir(tf)
    assert not hasattr(tf, "QuantileClassifier")
