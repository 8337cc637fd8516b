"""Every public name explains itself, with an example that runs."""

import doctest
import inspect

import matplotlib.pyplot as plt
import pytest

import gym_options
import gym_options.sb3

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (gym_options, gym_options.sb3)
    for name in module.__all__
}
every_name = pytest.mark.parametrize("name", PUBLIC)


@every_name
@pytest.mark.filterwarnings("ignore:there is no display")
def test_its_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(PUBLIC[name], name, globs={}):
        runner.run(test)
    plt.close("all")
    assert "Examples:" in PUBLIC[name].__doc__ and runner.tries and not runner.failures


@every_name
def test_its_docstring_names_each_argument(name):
    function = PUBLIC[name]
    if inspect.isfunction(function):
        sections = function.__doc__.split("Examples:")[0]
        assert "Args:" in sections
        assert [x for x in inspect.signature(function).parameters if x not in sections] == []
