"""Testing that an action set keeps its promises."""
