"""Everything public explains itself: its parameters, what it returns, its attributes, and an example."""

import ast
import dataclasses
import doctest
import inspect
from functools import cached_property

import griffe
import pytest

import infobound
from infobound import bayes, neural


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("infobound")


def subclasses(cls):
    return [each for child in cls.__subclasses__() for each in (child, *subclasses(child))]


def public_things():
    """The exported calls and classes, and any other result that one of them can return."""
    exported = [getattr(package, name) for package in (infobound, bayes, neural) for name in package.__all__]
    results = [
        each
        for each in subclasses(infobound.Result)
        if not (inspect.isabstract(each) or each.__subclasses__() or ".experiments." in each.__module__)
    ]
    return {each.__name__: each for each in exported + results if is_ours(each)}


def lineage(cls):
    return [each for each in cls.__mro__ if is_ours(each)]


def members(cls):
    """The public names that our own classes define, each as the class sees it."""
    names = {name for each in lineage(cls) for name in vars(each) if not name.startswith("_")}
    return {name: inspect.getattr_static(cls, name) for name in sorted(names)}


def is_method(member):
    return inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)


def is_property(member):
    return isinstance(member, property | cached_property)


def docstring_of(cls, name):
    """An override with no docstring of its own has that of its base, as in `help`."""
    definitions = [vars(each)[name] for each in cls.__mro__ if name in vars(each)]
    written = [each.__doc__ for each in definitions if is_method(each) or is_property(each)]
    return next(filter(None, written), "")


def entries(docstring, kind):
    """The entries of a section, as the generated reference reads them."""
    sections = griffe.Docstring(docstring or "").parse("numpy", warnings=False)
    return [entry for section in sections if section.kind.value == kind for entry in section.value]


def described(docstring, kind):
    return {entry.name.lstrip("*") for entry in entries(docstring, kind) if entry.description.strip()}


def mismatches(actual, documented, noun):
    return [f"the {noun} {name} is not documented" for name in sorted(actual - documented)] + [
        f"the documented {noun} {name} does not exist" for name in sorted(documented - actual)
    ]


def opening_faults(docstring):
    sections = griffe.Docstring(docstring or "").parse("numpy", warnings=False)
    return [] if docstring and sections[0].kind.value == "text" else ["there is no opening sentence"]


def call_faults(function, docstring):
    signature = inspect.signature(function)
    parameters = set(signature.parameters) - {"self", "cls"}
    faults = opening_faults(docstring)
    faults += mismatches(parameters, described(docstring, "parameters"), "parameter")
    returned = [entry for entry in entries(docstring, "returns") if entry.description.strip()]
    if signature.return_annotation not in (None, "None") and not returned:
        faults.append("there is no Returns section")
    return faults


def stored_names(cls):
    """The public attributes that hold a value: fields, constants, and what methods assign to ``self``."""
    names = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for each in lineage(cls):
        names |= {
            node.attr
            for node in ast.walk(ast.parse(inspect.getsource(each)))
            if isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Store)
            and getattr(node.value, "id", None) == "self"
        }
    names |= {
        name for name, each in members(cls).items() if not (is_method(each) or hasattr(each, "__get__"))
    }
    return {name for name in names if not name.startswith("_")}


def class_faults(cls):
    """Users build an estimator or an input, so it has Parameters. A result has only Attributes."""
    built = not issubclass(cls, infobound.Result) and is_ours(cls.__init__)
    parameters = set(inspect.signature(cls).parameters) if built else set()
    faults = opening_faults(cls.__doc__)
    faults += mismatches(parameters, described(cls.__doc__, "parameters"), "parameter")

    properties = {name for name, each in members(cls).items() if is_property(each)}
    attributes = stored_names(cls) | properties
    documented = {name for each in lineage(cls) for name in described(each.__doc__, "attributes")}
    documented |= {name for name in attributes if name in parameters or docstring_of(cls, name)}
    declared = {name for each in lineage(cls) for name in inspect.get_annotations(each)}
    return faults + mismatches(attributes, documented - (declared - attributes), "attribute")


def example_faults(name, docstring):
    """Each example brings its own imports and data, as a reader who pastes it needs."""
    test = doctest.DocTestParser().get_doctest(docstring or "", {"__name__": "example"}, name, None, None)
    faults = ["an example is skipped" for each in test.examples if each.options.get(doctest.SKIP)]
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    runner.run(test, out=faults.append)
    return faults


THINGS = public_things()
CLASSES = {name: each for name, each in THINGS.items() if inspect.isclass(each)}
CALLS = {name: (each, each.__doc__) for name, each in THINGS.items() if name not in CLASSES} | {
    member.__qualname__: (getattr(cls, name), docstring_of(cls, name))
    for cls in CLASSES.values()
    for name, member in members(cls).items()
    if is_method(member)
}
MEMBER_EXAMPLES = {
    docstring: f"{cls.__name__}.{name}"
    for cls in CLASSES.values()
    for name in members(cls)
    if ">>>" in (docstring := docstring_of(cls, name))
}


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_documents_its_parameters_and_what_it_returns(name):
    faults = call_faults(*CALLS[name])
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_documents_its_parameters_and_attributes(name):
    faults = class_faults(CLASSES[name])
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", THINGS)
def test_a_public_name_has_an_example_that_runs(name, scratch_folder):
    docstring = THINGS[name].__doc__
    assert any(kind.value == "examples" for kind, _ in entries(docstring, "examples")), "no Examples section"
    faults = example_faults(name, docstring)
    assert not faults, "\n".join(faults)


def test_the_examples_of_methods_run(scratch_folder):
    faults = [fault for text, name in MEMBER_EXAMPLES.items() for fault in example_faults(name, text)]
    assert not faults, "\n".join(faults)


def test_faults_are_noticed():
    def scale(value, factor) -> float:
        """Scale a value.

        Parameters
        ----------
        value
            A number.
        offset
            No longer taken.

        Examples
        --------
        >>> 2 * 3
        5
        """

    assert call_faults(scale, scale.__doc__) == [
        "the parameter factor is not documented",
        "the documented parameter offset does not exist",
        "there is no Returns section",
    ]
    assert len(example_faults("scale", inspect.getdoc(scale))) == 1
