"""Turn a target, a policy and a check into a cell. Imports no framework."""
