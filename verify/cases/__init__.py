"""What the self-check and the conformance checks share: test cases, tolerances and shrinking."""
