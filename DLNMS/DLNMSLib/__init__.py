"""The DLNMS module. `logic` and what it imports need MRML alone; `widget` and the tabs need Qt."""
