"""The tracker node: its lifecycle, parameters, services and diagnostics."""
