"""Component specifications and their parameters."""

import inspect

import pytest

from alenv import AlenvError
from alenv.config.component import parse_agent_overrides, resolve_component
from alenv.config.registry import list_built_in_configs


@pytest.mark.parametrize("name", list_built_in_configs("agent"))
def test_agent_config_has_the_defaults_of_its_constructor(name):
    spec = resolve_component("agent", name)
    parameters = inspect.signature(spec.load_target()).parameters.values()
    assert spec.defaults == {p.name: p.default for p in parameters if p.default is not p.empty}


def test_changes_are_interpolated_only_with_a_context():
    changes = {"k": "${budget}"}
    assert resolve_component("agent", "udf", changes).changes == changes
    assert resolve_component("agent", "udf", changes, {"budget": 5}).label == "udf(k=5)"


def test_agent_overrides_are_parsed_to_typed_values():
    overrides = ["agent.k=3", "agent.start.views=[a,b]", "agent.note='a b'"]
    assert parse_agent_overrides(overrides) == {"k": 3, "start.views": ["a", "b"], "note": "a b"}


@pytest.mark.parametrize("override", ["task.k=3", "agent=udf", "agent.k=1,2", "~agent.k"])
def test_other_overrides_raise_with_their_text(override):
    with pytest.raises(AlenvError, match=override):
        parse_agent_overrides([override])
