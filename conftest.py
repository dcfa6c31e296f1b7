"""The spec suite's plugins, loaded here so that their options work with or without a path."""

pytest_plugins = ["spec_tests.harness.selection", "spec_tests.harness.report"]
