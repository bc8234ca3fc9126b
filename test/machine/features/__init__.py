"""One module for each feature. Its `Rules` class adds rules and invariants to the machine."""
