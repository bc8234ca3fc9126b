"""A state machine over the real transitions, store and commit loop. It plays the callers and the agent."""

import pytest

pytest.register_assert_rewrite("machine.features", "machine.rig")
