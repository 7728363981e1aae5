"""What the three Slicer modules share. `child`, `worker`, `job` and `parameters` serve Logic classes and need no Qt."""
