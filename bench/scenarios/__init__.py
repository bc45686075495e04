"""The scenarios of bench/stress, one in each module, and the `rig` that they share."""
